//! A node is its Ed25519 key.

use std::fmt;
use std::path::Path;

use construct_base::{Result, fault, files, ids};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde::{Deserialize, Serialize};

/// The public half of a node's key.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeKey(pub [u8; 32]);

impl fmt::Display for NodeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&ids::hex(&self.0))
    }
}

impl fmt::Debug for NodeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&ids::hex(&self.0[..4]))
    }
}

#[derive(Clone)]
pub struct Identity {
    pub(crate) seed: [u8; 32],
    key: NodeKey,
}

impl Identity {
    pub fn generate() -> Result<Self> {
        Self::from_seed(ids::random())
    }

    /// Reads the key file, or creates it on a node's first start.
    pub fn load_or_create(path: &Path) -> Result<Self> {
        if !path.try_exists().map_err(files::failed("read", path))? {
            let identity = Self::generate()?;
            files::write_private(path, format!("{}\n", ids::hex(&identity.seed)).as_bytes())?;
            return Ok(identity);
        }
        let decoded = data_encoding::HEXLOWER_PERMISSIVE.decode(files::read_text(path, 1024)?.trim().as_bytes());
        match decoded.ok().and_then(|bytes| bytes.try_into().ok()) {
            Some(seed) => Self::from_seed(seed),
            None => Err(fault!(Storage, "{} does not hold a node key; restore it from a backup", path.display())),
        }
    }

    fn from_seed(seed: [u8; 32]) -> Result<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|error| fault!(Invalid, "bad key: {error}"))?;
        let mut key = [0; 32];
        key.copy_from_slice(pair.public_key().as_ref());
        Ok(Self { seed, key: NodeKey(key) })
    }

    pub fn key(&self) -> NodeKey {
        self.key
    }

    /// A secret for one purpose that is the same after every restart.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        ids::sha256(&[&self.seed, purpose.as_bytes()].concat())
    }
}
