//! Splits one config over several daemons.

use std::fmt;
use std::str::FromStr;

use ring::digest::{SHA256, digest};

use super::Target;

const MAX_SHARDS: u16 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u16,
    count: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("write I/N, with N from 1 to {MAX_SHARDS} and I from 0 to N-1, such as 0/3")]
pub struct ShardError;

impl Shard {
    pub fn owns(self, target: &Target) -> bool {
        owner(target.cluster.as_ref().unwrap_or(&target.name), self.count) == self.index
    }
}

/// Rendezvous hashing: a further shard takes its share from the others, and nothing else leaves the store that
/// holds its history. Daemons of different versions must agree, so this may never change.
fn owner(key: &str, count: u16) -> u16 {
    (0..count)
        .max_by_key(|index| {
            let hash = digest(&SHA256, format!("{index}:{key}").as_bytes());
            hash.as_ref().to_vec()
        })
        .unwrap_or(0)
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError)?;
        match (index.parse(), count.parse()) {
            (Ok(index), Ok(count)) if index < count && count <= MAX_SHARDS => {
                Ok(Self { index, count })
            }
            _ => Err(ShardError),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owners_are_the_same_in_every_version() {
        let owners = ["orders", "billing", "db:5432", "süd"].map(|key| owner(key, 7));
        assert_eq!(owners, [1, 4, 3, 4]);
    }

    #[test]
    fn shares_are_even_and_a_new_shard_only_takes() {
        let mut shares = [0; 5];
        for key in (0..2000).map(|number| format!("db-{number}")) {
            let (before, after) = (owner(&key, 4), owner(&key, 5));
            assert!(after == before || after == 4, "{key}");
            shares[usize::from(after)] += 1;
        }
        assert!(
            shares.iter().all(|share| (340..460).contains(share)),
            "{shares:?}"
        );
    }

    #[test]
    fn a_shard_that_does_not_exist_is_refused() {
        for text in ["3/3", "0/0", "-1/3", "1", "1/2/3", "0/257", ""] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
