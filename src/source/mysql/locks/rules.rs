//! Which rows of `metadata_locks` exclude each other, for the types that are not about one table.

use std::str::FromStr;

use crate::sample::MetadataMode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockType {
    Plain(MetadataMode),
    /// What writers and DDL take on a scope: the server, commits, backups, a schema, a tablespace.
    IntentionExclusive,
    Backup(BackupType),
}

/// MariaDB's replacement for the global read lock, the commit lock and the backup lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
pub enum BackupType {
    #[strum(serialize = "FTWRL1", serialize = "FTWRL2")]
    ReadLock,
    #[strum(
        serialize = "START",
        serialize = "FLUSH",
        serialize = "WAIT_FLUSH",
        serialize = "WAIT_DDL",
        serialize = "WAIT_COMMIT"
    )]
    Stage,
    #[strum(serialize = "BLOCK_DDL")]
    BlockDdl,
    #[strum(
        serialize = "DML",
        serialize = "TRANS_DML",
        serialize = "SYS_DML",
        serialize = "ALTER_COPY"
    )]
    Write,
    #[strum(serialize = "DDL")]
    Ddl,
    #[strum(serialize = "COMMIT")]
    Commit,
}

impl FromStr for LockType {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("BACKUP_") {
            Some(backup) => backup.parse().map(Self::Backup),
            None if text == "INTENTION_EXCLUSIVE" => Ok(Self::IntentionExclusive),
            // MariaDB has no name for the lock that LOCK TABLES ... READ asks for.
            None if text.is_empty() => Ok(Self::Plain(MetadataMode::SharedReadOnly)),
            None => text.parse().map(Self::Plain),
        }
    }
}

impl LockType {
    /// Whether a request of this type waits for another session's granted lock.
    pub fn conflicts_with(self, held: Self) -> bool {
        match (self, held) {
            (Self::Plain(wanted), Self::Plain(held)) => wanted.conflicts_with(held),
            (Self::Plain(_), Self::IntentionExclusive)
            | (Self::IntentionExclusive, Self::Plain(_)) => true,
            (Self::Backup(wanted), Self::Backup(held)) => {
                wanted.stops(held)
                    || (held.stops(wanted))
                    || (wanted, held) == (BackupType::Commit, BackupType::ReadLock)
            }
            _ => false,
        }
    }

    /// Whether a request of this type lets another session's pending request go first.
    pub fn yields_to(self, pending: Self) -> bool {
        match (self, pending) {
            (Self::Plain(wanted), Self::Plain(pending)) => wanted.yields_to(pending),
            (Self::IntentionExclusive, Self::Plain(_)) => true,
            (Self::Backup(wanted), Self::Backup(pending)) => {
                wanted != pending && pending.stops(wanted)
            }
            _ => false,
        }
    }

    /// Whether a lock shown as this type may have been upgraded to one that blocks more.
    pub fn hides_upgrades(self) -> bool {
        matches!(
            self,
            Self::Plain(MetadataMode::SharedUpgradable) | Self::Backup(BackupType::Stage)
        )
    }
}

impl BackupType {
    fn stops(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::ReadLock, Self::Write | Self::Ddl)
                | (Self::BlockDdl, Self::Ddl)
                | (Self::Stage, Self::Stage)
        )
    }
}
