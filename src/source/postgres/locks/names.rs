//! Relation names. `pg_locks` gives only oids, and each database keeps its own catalog.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::sample::{Collector, Fix, Gap, Outage, OutageReason, Server, providers};
use crate::source::postgres::sessions::Backends;
use crate::source::schedule::background_lookup::{BackgroundLookup, TIMEOUT};
use crate::source::{
    Connection, Query, ReadError, ReadErrorKind, Rows, SlowConnection, home_database, query,
};

const RELATION_NAMES: Query = query!("postgres/poll/relation_names");
const TABLE_NAMES: Query = query!("postgres/poll/table_names");

const MAX_NAMES: usize = 50_000;
const MAX_PER_LOOK_UP: usize = 1000;
/// After this a name that is in use is checked again, since tables are renamed.
const FRESH_FOR: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const READ_AHEAD_EVERY: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelationId {
    /// 0 for a catalog that all databases share.
    pub database: u32,
    pub oid: u32,
}

enum Relation {
    Table(Box<str>),
    /// An index, a sequence or a view.
    Other(Box<str>),
    Uncommitted,
}

struct Reply {
    database: u32,
    asked: Vec<u32>,
    rows: Result<Rows, ReadError>,
}

#[derive(Default)]
struct Visits {
    read_ahead_at: Option<Instant>,
    failure: Option<(Instant, ReadError)>,
}

pub struct Names {
    slow_connection: Arc<SlowConnection>,
    lookup: BackgroundLookup<Reply>,
    relations: HashMap<RelationId, (Relation, Instant)>,
    visits: HashMap<u32, Visits>,
    next_read_ahead: Option<Instant>,
}

impl Names {
    pub fn new(slow_connection: Arc<SlowConnection>) -> Self {
        Self {
            slow_connection,
            lookup: BackgroundLookup::default(),
            relations: HashMap::new(),
            visits: HashMap::new(),
            next_read_ahead: None,
        }
    }

    fn get(&self, relation: RelationId) -> Option<&Relation> {
        self.relations.get(&relation).map(|(relation, _)| relation)
    }

    pub fn knows(&self, relation: RelationId) -> bool {
        self.get(relation).is_some()
    }

    pub fn is_uncommitted(&self, relation: RelationId) -> bool {
        matches!(self.get(relation), Some(Relation::Uncommitted))
    }

    pub fn table(&self, relation: RelationId) -> Option<&str> {
        match self.get(relation)? {
            Relation::Table(name) => Some(name),
            _ => None,
        }
    }

    pub fn spell(&self, relation: RelationId, backends: &Backends) -> String {
        match (
            self.get(relation),
            backends.databases.get(&relation.database),
        ) {
            (Some(Relation::Table(name) | Relation::Other(name)), _) => name.to_string(),
            (_, Some(database)) => format!("relation {} in {database}", relation.oid),
            (_, None) => format!("relation {}", relation.oid),
        }
    }

    /// Learns the names of `wanted`, most important first, as far as that is quickly done. Without `connection`, all
    /// goes by way of the slow one.
    pub async fn look_up(
        &mut self,
        mut connection: Option<&mut Connection>,
        server: &Server,
        backends: &Backends,
        wanted: Vec<RelationId>,
    ) -> Result<(), Outage> {
        let timeout_ends = Instant::now() + TIMEOUT;
        if wanted.iter().any(|relation| !self.knows(*relation)) {
            self.collect(timeout_ends).await;
        }
        let is_fresh = |relation: &RelationId| {
            self.relations
                .get(relation)
                .is_some_and(|(_, read_at)| read_at.elapsed() < FRESH_FOR)
        };
        let mut by_database: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for relation in wanted
            .into_iter()
            .filter(|relation| !is_fresh(relation))
            .take(MAX_PER_LOOK_UP)
        {
            by_database
                .entry(relation.database)
                .or_default()
                .push(relation.oid);
        }
        for (database, asked) in by_database {
            let query = RELATION_NAMES.bind_ids("oids", asked.iter().copied().map(u64::from));
            let target = self.slow_connection.target();
            let home = home_database(&target.url);
            let name = (backends.databases.get(&database).map(String::as_str))
                .or((database == 0).then_some(home));
            if let Some(connection) = connection.as_mut().filter(|_| name == Some(home)) {
                let rows = connection.read_one(query).await?;
                self.learn(Reply {
                    database,
                    asked,
                    rows,
                });
            } else if let Some(name) = name.filter(|name| {
                target.collects(Collector::Catalog) && self.may_visit(database, name)
            }) {
                self.visit(server, database, name, query, asked);
                self.collect(timeout_ends).await;
            }
        }
        Ok(())
    }

    /// Reads the table names of one more database in use, if it is time to. `Err` if some database is closed to us.
    pub fn read_ahead(
        &mut self,
        server: &Server,
        backends: &Backends,
        may_visit: bool,
    ) -> Result<(), Gap> {
        if let Some(reply) = self.lookup.result() {
            self.learn(reply);
        }
        self.visits.retain(|database, visits| {
            backends.databases.contains_key(database)
                || visits
                    .read_ahead_at
                    .is_some_and(|at| at.elapsed() < READ_AHEAD_EVERY)
        });
        let now = Instant::now();
        // Not in a connection's first poll, which may be its only one.
        if *self.next_read_ahead.get_or_insert(now) < now
            && may_visit
            && !self.slow_connection.puts_off_visits()
        {
            let target = self.slow_connection.target();
            let read_ahead_at = |database: &u32| {
                self.visits
                    .get(database)
                    .and_then(|visits| visits.read_ahead_at)
            };
            let next = backends
                .databases
                .iter()
                .filter(|(database, name)| {
                    *name != home_database(&target.url) && self.may_visit(**database, name)
                })
                .filter(|(database, _)| {
                    read_ahead_at(database).is_none_or(|at| at.elapsed() >= READ_AHEAD_EVERY)
                })
                .min_by_key(|(database, _)| {
                    self.visits
                        .get(database)
                        .and_then(|visits| Some(visits.failure.as_ref()?.0))
                });
            if let Some((database, name)) = next {
                self.next_read_ahead = Some(now + target.settings.slow_interval);
                self.visit(server, *database, name, TABLE_NAMES, Vec::new());
            }
        }
        let failure =
            |(database, name)| Some((name, &self.visits.get(database)?.failure.as_ref()?.1));
        backends
            .databases
            .iter()
            .find_map(failure)
            .map_or(Ok(()), |(name, error)| Err(self.gap(name, error)))
    }

    fn gap(&self, database: &str, error: &ReadError) -> Gap {
        let gap = Gap {
            reason: format!("table names in {database} cannot be read: {error}"),
            ..error.clone().into()
        };
        match &self.slow_connection.target().url.user {
            Some(user) if error.kind == ReadErrorKind::NoConnection(OutageReason::LoginRefused) => {
                gap.fixed_by(Fix::GrantConnect {
                    databases: vec![database.to_owned()],
                    role: user.clone(),
                })
            }
            _ => gap,
        }
    }

    fn may_visit(&self, database: u32, name: &str) -> bool {
        let failure = self
            .visits
            .get(&database)
            .and_then(|visits| visits.failure.as_ref());
        !self.lookup.is_under_way()
            && !providers::owns_database(name)
            && failure.is_none_or(|(failed_at, _)| failed_at.elapsed() >= RETRY_AFTER)
    }

    fn visit(&mut self, server: &Server, database: u32, name: &str, query: Query, asked: Vec<u32>) {
        let (connection, server, name) = (
            Arc::clone(&self.slow_connection),
            server.clone(),
            name.to_owned(),
        );
        self.lookup.start(async move {
            Reply {
                database,
                asked,
                rows: connection
                    .to(&connection.target(), &server)
                    .read_in(&name, query)
                    .await,
            }
        });
    }

    async fn collect(&mut self, timeout_ends: Instant) {
        if let Some(reply) = self
            .lookup
            .result_within(timeout_ends.saturating_duration_since(Instant::now()))
            .await
        {
            self.learn(reply);
        }
    }

    fn learn(
        &mut self,
        Reply {
            database,
            asked,
            rows,
        }: Reply,
    ) {
        let now = Instant::now();
        let visits = self.visits.entry(database).or_default();
        visits.failure = rows.as_ref().err().map(|error| (now, error.clone()));
        let Ok(rows) = rows else { return };
        if asked.is_empty() {
            visits.read_ahead_at = Some(now);
        }
        if self.relations.len() >= MAX_NAMES {
            self.relations
                .retain(|_, (_, read_at)| read_at.elapsed() < FRESH_FOR);
        }
        let absent = asked.into_iter().map(|oid| (oid, Relation::Uncommitted));
        let found = rows.iter().filter_map(|row| {
            let name = row.text("name").into();
            Some((
                row.get("oid")?,
                if row.is_true("is_table") {
                    Relation::Table(name)
                } else {
                    Relation::Other(name)
                },
            ))
        });
        self.relations.extend(
            absent
                .chain(found)
                .map(|(oid, relation)| (RelationId { database, oid }, (relation, now))),
        );
    }
}
