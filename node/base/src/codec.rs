//! The one binary encoding, for the wire and the log.
//!
//! It is positional, so types that use it cannot hold `serde_json::Value`, nor use `flatten`,
//! `untagged` or `skip_serializing_if`.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, fault};

/// The largest message, in bytes.
pub const MAX_MESSAGE: usize = 16 << 20;

fn config() -> impl Config {
    // The limit counts decoded sizes, and a small number takes one byte encoded but eight decoded.
    config::standard().with_limit::<{ 2 * MAX_MESSAGE }>()
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let bytes = bincode::serde::encode_to_vec(value, config())
        .map_err(|error| fault!(Invalid, "cannot encode a message: {error}"))?;
    check_size(bytes.len(), MAX_MESSAGE)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bincode::serde::decode_from_slice(bytes, config()) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok((_, used)) => Err(fault!(Invalid, "malformed message: {} bytes are left over", bytes.len() - used)),
        Err(error) => Err(fault!(Invalid, "malformed message: {error}")),
    }
}

pub fn check_size(size: usize, limit: usize) -> Result<()> {
    if size > limit {
        return Err(fault!(TooLarge, "a message of {size} bytes is over the limit of {limit} bytes"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::FaultKind;

    type Sample = (String, Vec<u64>, Option<bool>);

    #[test]
    fn a_length_that_lies_is_refused_without_allocating() {
        let claims_a_huge_string = [253, 255, 255, 255, 255, 255, 255, 255, 127];
        assert_eq!(decode::<String>(&claims_a_huge_string).unwrap_err().kind, FaultKind::Invalid);
    }

    #[test]
    fn an_oversized_message_is_not_encoded() {
        assert_eq!(encode(&"x".repeat(MAX_MESSAGE)).unwrap_err().kind, FaultKind::TooLarge);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_the_whole_message_decodes(sample: Sample, cut: prop::sample::Index) {
            let mut bytes = encode(&sample).unwrap();
            prop_assert_eq!(decode::<Sample>(&bytes).unwrap(), sample);
            prop_assert!(decode::<Sample>(&bytes[..cut.index(bytes.len())]).is_err());
            bytes.push(0);
            prop_assert!(decode::<Sample>(&bytes).is_err());
        }
    }
}
