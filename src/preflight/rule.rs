//! What can keep a statement from being safe.

use serde::Serialize;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Rule {
    /// An old transaction holds a conflicting lock
    OldLockHolder,
    /// Writes stop for as long as a table is scanned, indexed, rewritten or copied
    BlocksWrites,
    /// On MySQL, a table is dropped while it still has foreign keys
    DropWithForeignKeys,
    /// A lock that stops writes is awaited with no short time-out
    NoLockTimeout,
    /// The server will reject the statement
    RefusedByServer,
    /// Only a comment waives this, for one statement.
    #[value(skip)]
    NoVerdict,
}
