//! `pg_locks`, typed, with each lock tied to the session that owns it.

pub mod names;
pub mod reader;
pub mod safe_snapshots;
pub mod waits;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use self::names::{Names, RelationId};
use super::sessions::{Backends, changes_schema};
use crate::sample::{
    Layer, LockMode, PostgresMode, SchemaChange, SessionId, SessionState, Sessions, TableLock,
    UNKNOWN_OBJECT,
};
use crate::source::{Row, Rows};

/// As `pg_locks` and the wait events spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum LockType {
    Relation,
    Tuple,
    TransactionId,
    SpecToken,
    VirtualXid,
    Advisory,
    Object,
    Other,
}

impl LockType {
    pub fn layer(self) -> Layer {
        match self {
            Self::Tuple | Self::TransactionId | Self::SpecToken => Layer::Row,
            Self::Advisory => Layer::Advisory,
            Self::Relation | Self::VirtualXid | Self::Object | Self::Other => Layer::Metadata,
        }
    }
}

pub(super) struct Lock<'a> {
    /// Equal for all requests on one lock.
    pub tag: &'a str,
    pub owner: SessionId,
    pub mode: PostgresMode,
    pub granted: bool,
    kind: LockType,
    relation: Option<RelationId>,
    row: Row<'a>,
}

impl Lock<'_> {
    pub fn pid(&self) -> Option<u64> {
        self.row.get("pid")
    }

    pub fn wait_seconds(&self) -> Option<f64> {
        self.row.seconds("wait_seconds")
    }

    pub fn layer(&self) -> Layer {
        self.kind.layer()
    }

    /// The mode, where it says something to a person: a row's waiter asks for a "ShareLock" on a transaction.
    pub fn telling_mode(&self) -> Option<LockMode> {
        matches!(
            self.kind,
            LockType::Relation | LockType::Object | LockType::Advisory
        )
        .then_some(LockMode::Postgres(self.mode))
    }
}

pub(super) struct LockTable<'a> {
    pub locks: Vec<Lock<'a>>,
    /// Indexes into `locks`.
    granted_by_owner: BTreeMap<SessionId, Vec<usize>>,
}

impl<'a> LockTable<'a> {
    pub fn new(rows: &'a Rows, backends: &Backends) -> Self {
        // A prepared transaction's locks have no pid; the one on its own xid names it.
        let prepared: HashMap<&str, &SessionId> = rows
            .iter()
            .filter(|row| row.optional_text("pid").is_none())
            .filter_map(|row| {
                Some((
                    row.text("virtualtransaction"),
                    backends.prepared(row.get("transactionid")?)?,
                ))
            })
            .collect();
        let lock = |row: Row<'a>| {
            Some(Lock {
                tag: row.text("tag"),
                owner: match row.get("pid") {
                    Some(pid) => backends.session_of(pid),
                    None => (*prepared.get(row.text("virtualtransaction"))?).clone(),
                },
                mode: row.get("mode")?,
                granted: row.is_true("granted"),
                kind: row.get("locktype").unwrap_or(LockType::Other),
                relation: row
                    .get("database")
                    .zip(row.get("relation"))
                    .map(|(database, oid)| RelationId { database, oid }),
                row,
            })
        };
        let locks: Vec<Lock<'a>> = rows.iter().filter_map(lock).collect();
        let mut granted_by_owner: BTreeMap<SessionId, Vec<usize>> = BTreeMap::new();
        for (index, lock) in locks.iter().enumerate().filter(|(_, lock)| lock.granted) {
            granted_by_owner
                .entry(lock.owner.clone())
                .or_default()
                .push(index);
        }
        Self {
            locks,
            granted_by_owner,
        }
    }

    fn held_by(
        &self,
        owner: &SessionId,
        kind: LockType,
    ) -> impl Iterator<Item = (&Lock<'a>, RelationId)> {
        let held = self
            .granted_by_owner
            .get(owner)
            .into_iter()
            .flatten()
            .filter_map(|index| self.locks.get(*index));
        held.filter(move |lock| lock.kind == kind)
            .filter_map(|lock| Some((lock, lock.relation?)))
    }

    /// A tuple lock is only the head of a row's queue. Its holder may be on its way to wait for the row's own holder,
    /// and is never a root.
    pub fn heads_on_their_way(&self) -> impl Iterator<Item = &Lock<'a>> {
        let awaited = self.locks.iter().filter(|lock| !lock.granted);
        let (contended, waiters): (BTreeSet<_>, BTreeSet<_>) =
            awaited.map(|lock| (lock.tag, &lock.owner)).unzip();
        self.locks.iter().filter(move |lock| {
            lock.kind == LockType::Tuple
                && contended.contains(lock.tag)
                && !waiters.contains(&lock.owner)
        })
    }

    /// The relations that are waited for, then those held by anyone involved in a wait or `examined`.
    pub fn relations_to_name(&self, examined: &BTreeSet<u64>) -> Vec<RelationId> {
        let awaited = self.locks.iter().filter(|lock| !lock.granted);
        let contended: BTreeSet<&str> = awaited.clone().map(|lock| lock.tag).collect();
        let involved: BTreeSet<&SessionId> = self
            .locks
            .iter()
            .filter(|lock| contended.contains(lock.tag) || is_examined(&lock.owner, examined))
            .map(|lock| &lock.owner)
            .collect();
        let held = involved.into_iter().flat_map(|owner| {
            self.held_by(owner, LockType::Tuple)
                .chain(self.held_by(owner, LockType::Relation))
        });
        let mut seen = BTreeSet::new();
        awaited
            .filter_map(|lock| lock.relation)
            .chain(held.map(|(_, relation)| relation))
            .filter(|relation| seen.insert(*relation))
            .collect()
    }

    pub fn object(&self, awaited: &Lock<'_>, backends: &Backends, names: &Names) -> String {
        let row = awaited.row;
        let relation = match awaited.kind {
            LockType::Advisory => return advisory_key(row),
            LockType::Object => return catalog_object(row),
            _ => awaited
                .relation
                .or_else(|| self.table_at_stake(awaited, backends, names)),
        };
        relation.map_or_else(
            || UNKNOWN_OBJECT.to_owned(),
            |relation| names.spell(relation, backends),
        )
    }

    /// A wait for a transaction names no table. The waiter's tuple lock does; failing that, as with a
    /// duplicate key or CREATE INDEX CONCURRENTLY, the one table that it is changing.
    fn table_at_stake(
        &self,
        awaited: &Lock<'_>,
        backends: &Backends,
        names: &Names,
    ) -> Option<RelationId> {
        if let Some((_, relation)) = self.held_by(&awaited.owner, LockType::Tuple).next() {
            return Some(relation);
        }
        let mut tables: BTreeSet<RelationId> = self
            .held_by(&awaited.owner, LockType::Relation)
            .filter(|(lock, relation)| {
                lock.mode > PostgresMode::AccessShare && names.table(*relation).is_some()
            })
            .map(|(_, relation)| relation)
            .collect();
        if tables.len() > 1 {
            let statement = backends.sessions.get(&awaited.owner)?.statement.as_ref()?;
            let bare_name = |relation| {
                names
                    .table(relation)?
                    .split_once('.')
                    .map(|(_, table)| table)
            };
            tables.retain(|relation| {
                bare_name(*relation).is_some_and(|table| statement.mentions(table))
            });
        }
        tables.pop_first().filter(|_| tables.is_empty())
    }

    /// Fills in what each session holds, and whether it is DDL at work.
    pub fn describe_holders(
        &self,
        examined: &BTreeSet<u64>,
        names: &Names,
        progress: &Rows,
        sessions: &mut Sessions,
    ) {
        for session in sessions.iter_mut() {
            let held: Vec<_> = self.held_by(&session.id, LockType::Relation).collect();
            let all_named = held.iter().all(|(_, relation)| names.knows(*relation));
            let tables: Vec<TableLock> = held
                .iter()
                .filter_map(|(lock, relation)| {
                    Some(TableLock {
                        table: names.table(*relation)?.to_owned(),
                        mode: LockMode::Postgres(lock.mode),
                        inferred: false,
                    })
                })
                .collect();
            let reported = progress
                .iter()
                .find(|row| row.get("pid") == session.id.connection());
            if changes_schema(session) || reported.is_some() {
                // A rewrite fills a new relation, which no one else can see yet, under an exclusive lock on the old one.
                let exclusive = || {
                    held.iter()
                        .filter(|(lock, _)| lock.mode == PostgresMode::AccessExclusive)
                };
                let rewrites = exclusive().any(|(_, relation)| names.is_uncommitted(*relation))
                    && exclusive().any(|(_, relation)| names.table(*relation).is_some());
                session.schema_change = Some(Box::new(SchemaChange {
                    copies_table: reported.map_or(rewrites, |row| row.is_true("copies_table")),
                    stage: reported.and_then(|row| row.get("phase")),
                    progress_ratio: reported.and_then(|row| row.ratio("done", "total")),
                }));
            }
            let is_complete = all_named
                && (is_examined(&session.id, examined) || session.state == SessionState::Prepared);
            if is_complete || tables.iter().any(|lock| lock.mode.blocks_writes()) {
                session.table_locks = Some(tables);
            }
        }
    }
}

fn is_examined(owner: &SessionId, examined: &BTreeSet<u64>) -> bool {
    owner.connection().is_none_or(|pid| examined.contains(&pid))
}

/// The key as the application wrote it: one signed 64-bit number, or two of 32 bits.
pub(super) fn advisory_key(row: Row<'_>) -> String {
    let (high, low) = (
        row.get::<u32>("classid").unwrap_or(0),
        row.get::<u32>("objid").unwrap_or(0),
    );
    match row.text("objsubid") {
        "2" => format!("{},{}", high.cast_signed(), low.cast_signed()),
        _ => (u64::from(high) << 32 | u64::from(low))
            .cast_signed()
            .to_string(),
    }
}

fn catalog_object(row: Row<'_>) -> String {
    let class = match row.text("classid") {
        "1247" => "type",
        "1255" => "function",
        "1260" => "role",
        "1262" => "database",
        "2606" => "constraint",
        "2615" => "schema",
        _ => "object",
    };
    format!("{class} with oid {}", row.text("objid"))
}
