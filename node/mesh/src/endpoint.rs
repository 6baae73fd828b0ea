//! The QUIC socket: its settings, its addresses, and reaching a key at any of several addresses.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use construct_base::{Fault, Result, fault};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{Connection, ConnectionError, VarInt};

use crate::tls::Tls;
use crate::{Identity, NodeKey};

const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// Silence for this long ends a connection, and so every call to a node that died.
const IDLE_TIMEOUT_MS: u32 = 4_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Of a machine with many interfaces, or of what a peer claims.
pub(crate) const MAX_ADDRESSES: usize = 8;

pub(crate) struct Endpoint {
    pub quic: quinn::Endpoint,
    tls: Tls,
    transport: Arc<quinn::TransportConfig>,
    /// `None` for a node that only dials.
    listening: Option<SocketAddr>,
    advertised: Vec<SocketAddr>,
}

fn setup_failed(error: impl std::fmt::Display) -> Fault {
    fault!(Failed, "cannot set up QUIC: {error}")
}

impl Endpoint {
    pub fn bind(identity: &Identity, listen: Option<SocketAddr>, advertised: Vec<SocketAddr>) -> Result<Self> {
        let address = listen.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into());
        let socket = UdpSocket::bind(address).map_err(|error| {
            fault!(Unavailable, "cannot listen on UDP {address}: {error}; choose another address with --listen")
        })?;
        let listening = listen.map(|_| socket.local_addr()).transpose().map_err(setup_failed)?;

        let mut transport = quinn::TransportConfig::default();
        // One stream is all that a peer gets until it has shown that it is a member.
        transport
            .max_concurrent_bidi_streams(VarInt::from_u32(1))
            .max_concurrent_uni_streams(VarInt::from_u32(0))
            .datagram_receive_buffer_size(None)
            .initial_rtt(Duration::from_millis(100))
            .keep_alive_interval(Some(KEEP_ALIVE))
            .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()));
        let transport = Arc::new(transport);

        // With both keys stable, a restarted node can tell peers at once that their connection is gone.
        let reset_key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &identity.derive("reset"));
        let id_key = identity.derive("connection ids").iter().take(8).fold(0, |key, byte| key << 8 | u64::from(*byte));
        let mut config = quinn::EndpointConfig::new(Arc::new(reset_key));
        config.cid_generator(move || Box::new(quinn_proto::HashedConnectionIdGenerator::from_key(id_key)));

        let tls = Tls::new(identity).map_err(setup_failed)?;
        let crypto = QuicServerConfig::try_from(tls.server().map_err(setup_failed)?).map_err(setup_failed)?;
        let mut server = quinn::ServerConfig::with_crypto(Arc::new(crypto));
        server.transport_config(transport.clone());
        let quic = quinn::Endpoint::new(config, listen.map(|_| server), socket, Arc::new(quinn::TokioRuntime))
            .map_err(setup_failed)?;
        Ok(Self { quic, tls, transport, listening, advertised })
    }

    pub fn listening(&self) -> Option<SocketAddr> {
        self.listening
    }

    /// Where others can reach this node, as the interfaces are now.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        let Some(bound) = self.listening else { return Vec::new() };
        let ips = if bound.ip().is_unspecified() { interface_ips(bound.is_ipv6()) } else { vec![bound.ip()] };
        let own = ips.into_iter().map(|ip| SocketAddr::new(ip, bound.port()));
        self.advertised.iter().copied().chain(own).take(MAX_ADDRESSES).collect()
    }

    /// Tries every address at once, and keeps the first at which `key` answers.
    pub async fn connect(&self, key: NodeKey, addresses: &[SocketAddr]) -> Result<Connection> {
        let crypto = QuicClientConfig::try_from(self.tls.client(key).map_err(setup_failed)?).map_err(setup_failed)?;
        let mut config = quinn::ClientConfig::new(Arc::new(crypto));
        config.transport_config(self.transport.clone());
        let attempt = async |address: &SocketAddr| {
            let connecting = self.quic.connect_with(config.clone(), *address, "construct");
            let connecting = connecting.map_err(|error| error.to_string())?;
            match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
                Ok(Ok(connection)) => Ok(connection),
                Ok(Err(ConnectionError::TransportError(_))) => Err(format!("a different node answers at {address}")),
                Ok(Err(ConnectionError::TimedOut)) | Err(_) => Err(format!("no answer at {address}")),
                Ok(Err(error)) => Err(format!("{address}: {error}")),
            }
        };
        let mut attempts = FuturesUnordered::new();
        for address in addresses {
            attempts.push(attempt(address));
        }
        let mut failures = Vec::new();
        while let Some(outcome) = attempts.next().await {
            match outcome {
                Ok(connection) => return Ok(connection),
                Err(failure) => failures.push(failure),
            }
        }
        if failures.is_empty() {
            failures.push("it has not yet been seen at any address".into());
        }
        Err(fault!(Unavailable, "{}", failures.join(", ")))
    }
}

/// Loopback is offered only by a machine that has nothing else.
fn interface_ips(with_v6: bool) -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let usable = interfaces.iter().filter(|interface| !interface.is_loopback() && !interface.is_link_local());
    let ips: Vec<IpAddr> = usable.map(if_addrs::Interface::ip).filter(|ip| with_v6 || ip.is_ipv4()).collect();
    if ips.is_empty() { vec![Ipv4Addr::LOCALHOST.into()] } else { ips }
}
