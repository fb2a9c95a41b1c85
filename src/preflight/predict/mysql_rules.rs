//! What MySQL and MariaDB need for combinations of changes and of a table's features. The generated drill holds these
//! against the servers.

use self::Fact::*;
use super::advice::mysql as advice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    // The server.
    Mysql,
    MariaDb,
    /// MySQL 8.0.12 and MariaDB 10.3 can add a last column instantly.
    AppendsInstantly,
    /// MySQL 8.0.29 and MariaDB 10.4 can add or drop any.
    ReshapesInstantly,

    // The table, before or after.
    HadFulltext,
    HasFulltext,
    HasSeveralFulltext,
    HasDocumentIds,
    HasSpatial,
    HadIndexedVirtual,
    HasIndexedVirtual,
    HadStoredGenerated,
    /// On MySQL an index on an expression; on MariaDB a `UNIQUE` that is kept as a hash.
    HadComputedIndex,
    Partitioned,
    Compressed,
    OutOfRowVersions,

    // The statement. A column is a stored one, unless it is called virtual.
    AddsColumn,
    /// Before a column that was there.
    InsertsColumn,
    DropsColumn,
    MovesColumn,
    /// An index on an expression has a hidden virtual column, which counts.
    AddsVirtual,
    DropsVirtual,
    /// A virtual column gets another place, as it does when a column before it comes or goes.
    ShiftsVirtual,
    /// One comes before another that it used to follow, or a new one before an old one.
    ReordersVirtual,
    /// The `AUTO_INCREMENT` column gets another place.
    ShiftsCounter,
    RenamesColumn,
    RenamesVirtual,
    ForbidsNulls,
    ChangesCollation,
    /// Lengthens a column or changes its collation, and leaves its bytes as they are.
    WidensColumn,
    /// Names a generated column that is stored or indexed in `MODIFY` or `CHANGE`.
    RedefinesGenerated,
    /// Names a column in `MODIFY` or `CHANGE`, or sets its default.
    RedefinesColumn,
    AddsIndex,
    AddsUnique,
    AddsFulltext,
    AddsSpatial,
    IndexesNewVirtual,
    DropsIndex,
    DropsUnique,
    DropsPrimaryKey,
    AddsPrimaryKey,
    RenamesIndex,
    ChangesForeignKey,
    /// Such as a comment, the default character set or the next `AUTO_INCREMENT`.
    SetsOption,
    /// The table's name, or a check that is not run.
    ChangesDefinition,
    AsksInplace,

    // What the changes need so far.
    BeyondInstant,
    BeyondMetadata,
    Rebuilds,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Metadata,
    Rebuild,
    /// In place, yet with writes shut out.
    StopsWrites,
    Copy,
}

pub struct Rule {
    /// One fact of each group has to hold.
    pub when: &'static [&'static [Fact]],
    pub unless: &'static [Fact],
    pub outcome: Outcome,
    pub advice: &'static str,
}

const fn rule(
    when: &'static [&'static [Fact]],
    unless: &'static [Fact],
    outcome: Outcome,
    advice: &'static str,
) -> Rule {
    Rule {
        when,
        unless,
        outcome,
        advice,
    }
}

const RESHAPES: &[Fact] = &[AddsColumn, DropsColumn, MovesColumn];
const VIRTUAL: &[Fact] = &[AddsVirtual, DropsVirtual, ShiftsVirtual];
const CHANGES_KEYS: &[Fact] = &[
    AddsIndex,
    AddsUnique,
    AddsFulltext,
    AddsSpatial,
    DropsIndex,
    ChangesForeignKey,
];
/// All that cannot be done in place along with a change to virtual columns.
const ALL_BUT_PLAIN_INDEXES: &[Fact] = &[
    Rebuilds,
    AddsColumn,
    RenamesColumn,
    RedefinesColumn,
    AddsUnique,
    DropsUnique,
    RenamesIndex,
    ChangesForeignKey,
    SetsOption,
    ChangesDefinition,
    Partitioned,
];

/// In order, since each sees what those before it need.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule(&[&[MariaDb], &[HadComputedIndex]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[MariaDb], &[ForbidsNulls], &[HadStoredGenerated, HadIndexedVirtual]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[ChangesCollation], &[HadComputedIndex]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[RedefinesGenerated], &[MariaDb]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[RedefinesGenerated]], &[AppendsInstantly], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[MariaDb], &[Partitioned], &[DropsPrimaryKey, AddsPrimaryKey]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[DropsPrimaryKey]], &[AddsPrimaryKey], Outcome::Copy, advice::PRIMARY_KEY),
    rule(&[&[AddsPrimaryKey]], &[], Outcome::Rebuild, ""),
    rule(&[&[AddsFulltext]], &[HasDocumentIds], Outcome::Rebuild, ""),
    // An option by itself touches no row.
    rule(&[&[Mysql], &[SetsOption], CHANGES_KEYS], &[], Outcome::Rebuild, advice::OPTION_ALONE),
    rule(&[&[Mysql], &[SetsOption], &[RenamesColumn, RenamesIndex, WidensColumn]], &[], Outcome::Rebuild, advice::OPTION_ALONE),
    rule(&[&[MariaDb], &[SetsOption], &[RenamesColumn, WidensColumn, ChangesForeignKey]], RESHAPES, Outcome::Metadata, ""),

    // Columns come and go instantly, or else with a rebuild.
    rule(&[RESHAPES], &[AppendsInstantly], Outcome::Rebuild, ""),
    rule(&[&[InsertsColumn, DropsColumn, MovesColumn]], &[ReshapesInstantly], Outcome::Rebuild, ""),
    rule(&[RESHAPES, &[Compressed, HasDocumentIds, OutOfRowVersions]], &[], Outcome::Rebuild, ""),
    rule(&[&[Mysql], &[MovesColumn]], &[AddsColumn, DropsColumn], Outcome::Rebuild, ""),
    rule(&[&[Mysql], RESHAPES, &[AsksInplace]], &[], Outcome::Rebuild, ""),
    rule(&[&[Mysql], &[AddsColumn], &[DropsVirtual]], &[DropsColumn], Outcome::Rebuild, ""),
    rule(&[&[Mysql], RESHAPES, &[BeyondInstant]], &[Rebuilds], Outcome::Rebuild, advice::SPLIT),
    rule(&[&[MariaDb], RESHAPES, &[HadIndexedVirtual]], &[], Outcome::Rebuild, ""),
    rule(&[&[MariaDb], RESHAPES, CHANGES_KEYS, &[HasSpatial]], &[Rebuilds], Outcome::Rebuild, advice::SPLIT),
    rule(&[&[MariaDb], RESHAPES, &[BeyondMetadata]], &[Rebuilds], Outcome::Rebuild, advice::SPLIT),

    // Virtual columns come and go instantly, or else in place if little else changes.
    rule(&[&[Mysql], VIRTUAL], &[AppendsInstantly], Outcome::Metadata, ""),
    rule(&[&[Mysql], &[ShiftsVirtual]], &[AddsColumn, DropsColumn], Outcome::Metadata, ""),
    rule(&[&[RenamesVirtual], VIRTUAL], &[], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[&[Mysql], VIRTUAL, &[RenamesColumn]], &[AddsColumn, DropsColumn], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[&[Mysql], &[AddsVirtual, DropsVirtual], &[ShiftsCounter]], &[AddsColumn], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[&[Mysql], &[ShiftsVirtual]], &[AddsColumn, DropsColumn, AddsVirtual, DropsVirtual], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[&[Mysql], &[HadComputedIndex], &[AddsVirtual], &[ReordersVirtual]], &[AddsColumn], Outcome::Copy, advice::AFTER_EXPRESSION),
    rule(&[&[ReordersVirtual], &[MariaDb, BeyondInstant, DropsVirtual]], &[], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[&[ReordersVirtual]], &[AddsColumn], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[VIRTUAL, &[MariaDb, BeyondInstant], ALL_BUT_PLAIN_INDEXES], &[], Outcome::Copy, advice::VIRTUAL_ALONE),
    rule(&[&[IndexesNewVirtual], &[DropsVirtual]], &[], Outcome::Copy, advice::INDEX_LATER),
    rule(&[&[IndexesNewVirtual]], &[], Outcome::StopsWrites, advice::INDEX_LATER),

    // Some indexes cannot be built while the table changes.
    rule(&[&[AddsFulltext, AddsSpatial]], &[], Outcome::StopsWrites, advice::ONLINE_TOOL),
    rule(&[&[Mysql], &[Rebuilds], &[HadFulltext], &[HasFulltext]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[Rebuilds], &[HasSeveralFulltext]], &[], Outcome::Copy, advice::ONLINE_TOOL),
    rule(&[&[Rebuilds], &[HasFulltext, HasSpatial]], &[], Outcome::StopsWrites, advice::ONLINE_TOOL),
    rule(&[&[MariaDb], &[Rebuilds], &[HasIndexedVirtual]], &[], Outcome::StopsWrites, advice::ONLINE_TOOL),
];
