//! Node identity, QUIC links and gossip, all on one UDP port.
//!
//! The mesh stores nothing. It is handed a [`Roster`], lets in only the keys on it, and offers
//! streams to their [`Service`]s.

mod endpoint;
mod gossip;
mod handshake;
mod identity;
mod keeper;
mod link;
mod mesh;
mod peers;
mod roster;
mod stream;
mod tls;

pub use async_trait::async_trait;
pub use identity::{Identity, NodeKey};
pub use mesh::{Doorman, Handler, Mesh};
pub use peers::{AddressBook, Hints, Presence};
pub use roster::{Grant, Member, MemberId, Role, Roster};
pub use stream::{Service, Stream};
pub use tls::crypto_provider;

pub const DEFAULT_PORT: u16 = 42618;
