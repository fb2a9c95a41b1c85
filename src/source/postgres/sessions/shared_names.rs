//! The names of roles and databases. Their catalogs are locked through the lock manager, so polls read only oids.

use std::collections::BTreeSet;

use compact_str::CompactString;
use fnv::FnvHashMap;
use tokio::time::Instant;

use crate::config::Target;
use crate::source::{Query, ReadError, Row, Rows, Sql, query};

const SHARED_NAMES: Query = query!("postgres/poll/shared_names");

#[derive(Default)]
pub struct SharedNames {
    roles: FnvHashMap<u32, CompactString>,
    databases: FnvHashMap<u32, CompactString>,
    read_at: Option<Instant>,
    changed_at: Option<Instant>,
    failure: Option<ReadError>,
}

impl SharedNames {
    /// `roles` are wanted besides those that are in use by then.
    pub fn query(roles: impl IntoIterator<Item = u64>) -> Query {
        SHARED_NAMES.bind("roles", Sql::id_array(roles))
    }

    /// If any name in `sessions` or `prepared` is unknown.
    pub fn query_for(&self, sessions: &Rows, prepared: &Rows) -> Option<Query> {
        let oids = |rows: &Rows, column| {
            BTreeSet::from_iter(rows.iter().filter_map(|row| row.get::<u32>(column)))
        };
        let roles = &oids(sessions, "usesysid") | &oids(prepared, "ownerid");
        let databases = &oids(sessions, "datid") | &oids(prepared, "dbid");
        let is_known = roles.iter().all(|oid| self.roles.contains_key(oid))
            && databases.iter().all(|oid| self.databases.contains_key(oid));
        (!is_known).then(|| Self::query(roles.into_iter().map(u64::from)))
    }

    /// Things are renamed, made and dropped.
    pub fn is_due(&self, target: &Target) -> bool {
        (self.read_at).is_none_or(|at| at.elapsed() >= target.settings.slow_interval)
    }

    /// With `is_all`, the roles that are not in use are forgotten.
    pub fn learn(&mut self, rows: Result<Rows, ReadError>, is_all: bool) {
        self.failure = rows.as_ref().err().cloned();
        let Ok(rows) = rows else { return };
        let named = |is_database| {
            let of_kind = rows
                .iter()
                .filter(move |row| row.is_true("is_database") == is_database);
            of_kind.filter_map(|row| row.get("oid").zip(row.get("name")))
        };
        let is_new = |known: &FnvHashMap<_, _>, (oid, name): (u32, CompactString)| {
            known.get(&oid) != Some(&name)
        };
        if named(false).any(|role| is_new(&self.roles, role))
            || named(true).any(|database| is_new(&self.databases, database))
        {
            self.changed_at = Some(Instant::now());
        }
        if is_all {
            self.roles.clear();
            self.read_at = Some(Instant::now());
        }
        self.roles.extend(named(false));
        self.databases = named(true).collect();
    }

    /// Whether a name has been learnt, or found to be another.
    pub fn have_changed_since(&self, then: Instant) -> bool {
        self.changed_at > Some(then)
    }

    /// Of every database, and 0 for the catalogs that they share.
    pub fn database_oids(&self) -> Result<Sql, ReadError> {
        match &self.failure {
            Some(error) if self.databases.is_empty() => Err(error.clone()),
            _ => Ok(Sql::id_array(
                self.databases.keys().copied().map(u64::from).chain([0]),
            )),
        }
    }

    /// Empty if unknown, as is a database's.
    pub fn role(&self, row: Row<'_>, column: &str) -> CompactString {
        self.role_of(row.get(column))
    }

    pub fn database(&self, row: Row<'_>, column: &str) -> CompactString {
        self.database_of(row.get(column))
    }

    pub fn role_of(&self, oid: Option<u32>) -> CompactString {
        name(&self.roles, oid)
    }

    pub fn database_of(&self, oid: Option<u32>) -> CompactString {
        name(&self.databases, oid)
    }
}

fn name(names: &FnvHashMap<u32, CompactString>, oid: Option<u32>) -> CompactString {
    oid.and_then(|oid| names.get(&oid))
        .cloned()
        .unwrap_or_default()
}
