//! A ticket: where the inviter is, how to recognise it, and a secret that works once.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use construct_base::{Fault, Result, codec, fault, ids};
use construct_mesh::NodeKey;
use data_encoding::BASE32_NOPAD;
use serde::{Deserialize, Serialize};

const PREFIX: &str = "construct1";
/// Tells a ticket that was copied wrongly from one that the cluster does not know.
const CHECK_BYTES: usize = 4;
const MAX_LENGTH: usize = 1024;

pub(crate) type Secret = [u8; 16];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub cluster: String,
    pub inviter: NodeKey,
    pub addresses: Vec<SocketAddr>,
    pub secret: Secret,
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = codec::encode(self).map_err(|_| fmt::Error)?;
        bytes.extend_from_slice(&ids::sha256(&bytes)[..CHECK_BYTES]);
        write!(f, "{PREFIX}{}", BASE32_NOPAD.encode(&bytes).to_ascii_lowercase())
    }
}

impl FromStr for Ticket {
    type Err = Fault;

    /// Takes either letter case, and the line breaks that a terminal or a chat adds.
    fn from_str(text: &str) -> Result<Self> {
        let text: String = text.chars().filter(|c| !c.is_whitespace()).take(MAX_LENGTH).collect();
        let text = text.to_ascii_uppercase();
        let body = text.strip_prefix(&PREFIX.to_ascii_uppercase()).ok_or_else(|| {
            fault!(Invalid, "that is not a ticket: one starts with `{PREFIX}`, and comes from `construct node invite`")
        })?;
        let bytes = BASE32_NOPAD.decode(body.as_bytes()).unwrap_or_default();
        match bytes.split_last_chunk::<CHECK_BYTES>() {
            Some((ticket, check)) if ids::sha256(ticket).starts_with(check) => codec::decode(ticket),
            _ => Err(fault!(Invalid, "the ticket is damaged or cut short; copy the whole of it again")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn tickets() -> impl Strategy<Value = Ticket> {
        let addresses = prop::collection::vec(any::<(std::net::IpAddr, u16)>().prop_map(SocketAddr::from), 0..8);
        ("[0-9a-f]{16}", any::<[u8; 32]>(), addresses, any::<Secret>())
            .prop_map(|(cluster, key, addresses, secret)| Ticket { cluster, inviter: NodeKey(key), addresses, secret })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_ticket_survives_wrapping_and_case_but_not_damage(ticket in tickets(), at: prop::sample::Index) {
            let mut text = ticket.to_string();
            let at = at.index(text.len());
            let (start, end) = text.split_at(at);
            prop_assert_eq!(format!(" {start}\r\n{}\n", end.to_uppercase()).parse::<Ticket>().unwrap(), ticket);
            prop_assert!(start.parse::<Ticket>().is_err());
            let other = if text.remove(at) == 'a' { 'b' } else { 'a' };
            text.insert(at, other);
            prop_assert!(text.parse::<Ticket>().is_err());
        }

        #[test]
        fn other_text_is_refused(text in "(construct1)?\\PC*") {
            prop_assert!(text.parse::<Ticket>().is_err());
        }
    }
}
