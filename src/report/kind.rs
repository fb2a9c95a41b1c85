//! The public names of what a finding is, why, and how bad.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::names::named_enum;

macro_rules! kind_enum {
    ($($kind:ident: $declaration:path,)*) => {
        named_enum! { pub enum Kind { $($kind),* } }
    };
}
crate::kinds::each_kind!(kind_enum);

impl Kind {
    /// Whether its findings tell of what is over, and stay open only to be seen.
    pub fn is_event(self) -> bool {
        matches!(self, Self::Deadlock | Self::MetadataDeadlock)
    }
}

/// One of the causes that a finding's diagnosis declares, by its public name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CauseName(pub CompactString);

named_enum! {
    pub enum Level {
        Info,
        Warning,
        Critical,
    }
}
