//! Who waits for whom.

use serde::{Deserialize, Serialize};

use super::{Collector, LockMode, SessionId};
use crate::names::named_enum;

named_enum! {
    pub enum Layer {
        /// MySQL's metadata locks; PostgreSQL's relation and object locks.
        Metadata,
        Row,
        Advisory,
    }
}

impl Layer {
    /// `a metadata lock on shop.orders`, `the global read lock`.
    pub fn lock_on(self, object: &str) -> String {
        match self {
            Self::Metadata if object == SAFE_SNAPSHOT => format!("a {object}"),
            Self::Metadata if object == SLOT_CREATION => {
                "a logical slot's starting point".to_owned()
            }
            Self::Advisory if object == UNKNOWN_OBJECT => "an advisory lock".to_owned(),
            Self::Advisory => format!("the advisory lock {object}"),
            _ if object == UNKNOWN_OBJECT => format!("a {self} lock"),
            Self::Metadata if object.ends_with(" lock") && !object.contains('.') => {
                format!("the {object}")
            }
            _ => format!("a {self} lock on {object}"),
        }
    }

    pub fn collector(self) -> Collector {
        match self {
            Self::Metadata | Self::Advisory => Collector::Locks,
            Self::Row => Collector::RowLocks,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub waiter: SessionId,
    pub layer: Layer,
    /// `schema.table` for a table.
    pub object: String,
    pub mode: Option<LockMode>,
    pub age: WaitAge,
    /// Empty if the holder cannot be seen.
    pub blockers: Vec<Blocker>,
}

impl Wait {
    /// All that a session's own state tells.
    pub fn without_holder(waiter: SessionId, layer: Layer, age: WaitAge) -> Self {
        Self {
            waiter,
            layer,
            object: UNKNOWN_OBJECT.to_owned(),
            mode: None,
            age,
            blockers: Vec::new(),
        }
    }

    pub fn blocker_ids(&self) -> impl Iterator<Item = &SessionId> {
        self.blockers.iter().map(|blocker| &blocker.id)
    }
}

/// What a `SERIALIZABLE READ ONLY DEFERRABLE` transaction waits for. It is in no lock table.
pub const SAFE_SNAPSHOT: &str = "safe snapshot";

/// A new logical slot waits until every transaction that has written has ended.
pub const SLOT_CREATION: &str = "logical slot creation";

/// Stands for an object that the server does not name.
pub const UNKNOWN_OBJECT: &str = "unknown";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WaitAge {
    Seconds(f64),
    /// Only the statement's age is known, and it may have worked before it began to wait.
    AtMostSeconds(f64),
}

impl WaitAge {
    pub fn at_most_seconds(self) -> f64 {
        let (Self::Seconds(seconds) | Self::AtMostSeconds(seconds)) = self;
        seconds
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Blocker {
    pub id: SessionId,
    /// Reasoned from circumstances, since the lock tables do not show it.
    pub inferred: bool,
    /// How long ago it was last seen in the way, if that cannot be confirmed now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_seconds: Option<u32>,
}

impl Blocker {
    pub fn shown(id: SessionId) -> Self {
        Self {
            id,
            inferred: false,
            stale_seconds: None,
        }
    }

    pub fn inferred(id: SessionId) -> Self {
        Self {
            inferred: true,
            ..Self::shown(id)
        }
    }
}
