//! Lock modes, and which of them exclude each other.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum LockMode {
    Postgres(PostgresMode),
    Metadata(MetadataMode),
}

impl LockMode {
    pub fn conflicts_with(self, held: Self) -> bool {
        match (self, held) {
            (Self::Postgres(wanted), Self::Postgres(held)) => wanted.conflicts_with(held),
            (Self::Metadata(wanted), Self::Metadata(held)) => wanted.conflicts_with(held),
            _ => false,
        }
    }

    /// Whether it shuts everyone else out of a table, as DDL does.
    pub fn is_exclusive(self) -> bool {
        matches!(
            self,
            Self::Postgres(PostgresMode::AccessExclusive) | Self::Metadata(MetadataMode::Exclusive)
        )
    }

    pub fn blocks_writes(self) -> bool {
        Self::Postgres(PostgresMode::RowExclusive).conflicts_with(self)
            || Self::Metadata(MetadataMode::SharedWrite).conflicts_with(self)
    }

    /// Whether it is what INSERT, UPDATE and DELETE take.
    pub fn is_for_writing(self) -> bool {
        use MetadataMode::{SharedWrite, SharedWriteLowPrio};
        matches!(
            self,
            Self::Postgres(PostgresMode::RowExclusive)
                | Self::Metadata(SharedWrite | SharedWriteLowPrio)
        )
    }
}

/// Spelt as the server's lock table spells it.
impl fmt::Display for LockMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(mode) => mode.fmt(f),
            Self::Metadata(mode) => mode.fmt(f),
        }
    }
}

/// Weakest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::EnumString,
    strum::Display,
    strum::EnumIter,
    Serialize,
    Deserialize,
)]
pub enum PostgresMode {
    #[strum(serialize = "AccessShareLock")]
    AccessShare,
    #[strum(serialize = "RowShareLock")]
    RowShare,
    #[strum(serialize = "RowExclusiveLock")]
    RowExclusive,
    #[strum(serialize = "ShareUpdateExclusiveLock")]
    ShareUpdateExclusive,
    #[strum(serialize = "ShareLock")]
    Share,
    #[strum(serialize = "ShareRowExclusiveLock")]
    ShareRowExclusive,
    #[strum(serialize = "ExclusiveLock")]
    Exclusive,
    #[strum(serialize = "AccessExclusiveLock")]
    AccessExclusive,
}

impl PostgresMode {
    pub fn conflicts_with(self, other: Self) -> bool {
        match self {
            Self::AccessShare => other == Self::AccessExclusive,
            Self::RowShare => other >= Self::Exclusive,
            Self::RowExclusive => other >= Self::Share,
            Self::ShareUpdateExclusive => other >= Self::ShareUpdateExclusive,
            Self::Share => other >= Self::RowExclusive && other != Self::Share,
            Self::ShareRowExclusive => other >= Self::RowExclusive,
            Self::Exclusive => other >= Self::RowShare,
            Self::AccessExclusive => true,
        }
    }
}

/// MySQL's metadata lock types on tables and other named objects, weakest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::EnumString,
    strum::Display,
    strum::EnumIter,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum MetadataMode {
    Shared,
    SharedHighPrio,
    SharedRead,
    SharedWrite,
    SharedWriteLowPrio,
    SharedUpgradable,
    SharedReadOnly,
    SharedNoWrite,
    SharedNoReadWrite,
    Exclusive,
}

impl MetadataMode {
    /// Whether a request of this type waits for another session's granted lock.
    pub fn conflicts_with(self, held: Self) -> bool {
        use MetadataMode::*;
        match self {
            Shared | SharedHighPrio => held == Exclusive,
            SharedRead => held >= SharedNoReadWrite,
            SharedWrite | SharedWriteLowPrio => held >= SharedReadOnly,
            SharedUpgradable => held == SharedUpgradable || held >= SharedNoWrite,
            SharedReadOnly => {
                matches!(held, SharedWrite | SharedWriteLowPrio) || held >= SharedNoReadWrite
            }
            SharedNoWrite => held >= SharedWrite && held != SharedReadOnly,
            SharedNoReadWrite => held >= SharedRead,
            Exclusive => true,
        }
    }

    /// Whether a request of this type lets another session's pending request go first, whichever came earlier.
    pub fn yields_to(self, pending: Self) -> bool {
        use MetadataMode::*;
        match self {
            SharedHighPrio | Exclusive => false,
            Shared | SharedUpgradable | SharedNoWrite | SharedNoReadWrite => pending == Exclusive,
            SharedRead => pending >= SharedNoReadWrite,
            SharedWrite => pending >= SharedNoWrite,
            SharedWriteLowPrio => pending >= SharedReadOnly,
            SharedReadOnly => pending == SharedWrite || pending >= SharedNoReadWrite,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    fn pairs<Mode: IntoEnumIterator + Copy>() -> impl Iterator<Item = (Mode, Mode)> {
        Mode::iter().flat_map(|a| Mode::iter().map(move |b| (a, b)))
    }

    #[test]
    fn conflicts_go_both_ways() {
        assert!(pairs::<PostgresMode>().all(|(a, b)| a.conflicts_with(b) == b.conflicts_with(a)));
        assert!(pairs::<MetadataMode>().all(|(a, b)| a.conflicts_with(b) == b.conflicts_with(a)));
        assert_eq!(
            pairs::<PostgresMode>()
                .filter(|(a, b)| a.conflicts_with(*b))
                .count(),
            38
        );
    }

    #[test]
    fn two_pending_requests_never_yield_to_each_other() {
        assert!(pairs::<MetadataMode>().all(|(a, b)| !(a.yields_to(b) && b.yields_to(a))));
        assert_eq!(
            pairs::<MetadataMode>()
                .filter(|(a, b)| a.yields_to(*b))
                .count(),
            16
        );
    }
}
