//! Mutual TLS with raw public keys (RFC 7250): no certificate, so nothing expires and the clock
//! does not matter.

use std::sync::Arc;

use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use crate::{Identity, NodeKey};

const ALPN: &[u8] = b"construct";
/// The DER that comes before an Ed25519 public key and private key (RFC 8410).
const PUBLIC_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const PRIVATE_PREFIX: [u8; 16] =
    [0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20];

/// The one crypto library in the binary, for the mesh and for HTTPS.
#[expect(
    deprecated,
    reason = "ring has no post-quantum exchange, but the alternative is large and hard to cross-build"
)]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) struct Tls {
    provider: Arc<CryptoProvider>,
    own: Arc<CertifiedKey>,
}

impl Tls {
    pub fn new(identity: &Identity) -> Result<Self, Error> {
        let private = PrivatePkcs8KeyDer::from([&PRIVATE_PREFIX[..], &identity.seed].concat());
        let public = CertificateDer::from([&PUBLIC_PREFIX[..], &identity.key().0].concat());
        let own = CertifiedKey::new(vec![public], rustls::crypto::ring::sign::any_eddsa_type(&private)?);
        Ok(Self { provider: Arc::new(crypto_provider()), own: Arc::new(own) })
    }

    /// Takes any key that the peer proves it holds, since a stranger may come with a ticket.
    /// The roster is checked before anything else is read.
    pub fn server(&self) -> Result<rustls::ServerConfig, Error> {
        let mut config = rustls::ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(Arc::new(Verifier { provider: self.provider.clone(), expected: None }))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(self.own.clone())));
        config.alpn_protocols = vec![ALPN.to_vec()];
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    pub fn client(&self, expected: NodeKey) -> Result<rustls::ClientConfig, Error> {
        let verifier = Verifier { provider: self.provider.clone(), expected: Some(expected) };
        let mut config = rustls::ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(self.own.clone())));
        config.alpn_protocols = vec![ALPN.to_vec()];
        config.resumption = rustls::client::Resumption::disabled();
        Ok(config)
    }
}

fn key_of(presented: &CertificateDer<'_>) -> Option<NodeKey> {
    presented.strip_prefix(&PUBLIC_PREFIX)?.try_into().ok().map(NodeKey)
}

pub(crate) fn peer_key(connection: &quinn::Connection) -> Option<NodeKey> {
    key_of(connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?.first()?)
}

#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    expected: Option<NodeKey>,
}

impl Verifier {
    fn check_key(&self, presented: &CertificateDer<'_>) -> Result<(), Error> {
        match key_of(presented) {
            Some(key) if self.expected.is_none_or(|expected| expected == key) => Ok(()),
            _ => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }
}

/// The half of the verifier traits that is the same for both sides.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            presented: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.provider.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &presented.as_ref().into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_key(presented).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Verifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_key(presented).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}
