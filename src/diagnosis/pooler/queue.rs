//! `pooler_queue`: clients wait long for a server connection, and who holds those.

use std::collections::BTreeSet;

use super::backends::{self, PoolerView};
use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::cluster::{self, Member};
use crate::diagnosis::context::MAX_CULPRITS;
use crate::diagnosis::label_budget::Labels;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{
    self, Action, Blame, Client, Evidence, Finding, Involvement, Kind, Level, Measures, Precedence,
    Queue, Report, SessionKey, Stuck,
};
use crate::sample::{
    PoolMode, PooledServer, Pooler, PoolerPool, Sample, Session, SessionId, SessionState,
};

diagnosis! {
    kind: PoolerQueue,
    thresholds: [LOCK_WAIT],
    collectors: [Sessions],
    labels: ObjectAndApplication,
    prevention: "Keep transactions short, and make no call to another service inside one.",
    detector: observe,
}

/// A wait of this many times `lock_wait` is critical.
const CRITICAL_WAITS: f64 = 5.0;

fn observe(context: &Context<'_>, out: &mut Output) {
    let (name, sample) = (&context.target.name, context.sample);
    let Some(pooler) = &sample.pooler else { return };
    let view = PoolerView {
        name,
        sample,
        pooler,
    };
    for pool in &pooler.pools {
        if pool.clients_waiting > 0 && pool.wait_max_seconds >= context.lock_wait_seconds() {
            out.findings.push(finding(context, view, pool));
        }
    }
}

pub fn measure(context: &Context<'_>, out: &mut Measures, labels: &mut Labels) {
    let Some(pooler) = &context.sample.pooler else {
        return;
    };
    let sums = &mut out.connections.pooler_pools;
    for pool in &pooler.pools {
        let client = Client::new(&pool.database, &pool.user, "");
        let Client { database, user, .. } = labels.client(client);
        let sum = sums.entry((database, user)).or_default();
        sum.clients_active = sum.clients_active.saturating_add(pool.clients_active);
        sum.clients_waiting = sum.clients_waiting.saturating_add(pool.clients_waiting);
        sum.servers_active = sum.servers_active.saturating_add(pool.servers_active);
        sum.servers_spare = sum.servers_spare.saturating_add(pool.servers_spare);
        sum.wait_max_seconds = sum.wait_max_seconds.max(pool.wait_max_seconds);
        sum.servers_limit =
            limit(pooler, pool).map(|limit| limit.saturating_add(sum.servers_limit.unwrap_or(0)));
    }
}

fn limit(pooler: &Pooler, pool: &PoolerPool) -> Option<u64> {
    let database = pooler.settings.database(&pool.database)?;
    pooler.settings.pool_limit(database, &pool.user)
}

/// A session on a server of the cluster.
struct Holder<'a> {
    report: &'a Report,
    session: Session,
    /// It holds none of the pool's connections, but those who do wait for its lock.
    is_lock_root: bool,
}

impl Holder<'_> {
    fn shown(&self) -> report::Session {
        let (id, graph) = (self.session.id.to_string(), &self.report.locks);
        let in_graph = graph.sessions.iter().find(|shown| shown.id == id);
        let wait_seconds = in_graph.and_then(|shown| shown.wait_seconds);
        report::Session::new(&self.report.target, &self.session, wait_seconds)
    }

    fn instead_of_ending(&self) -> Option<String> {
        Member::of(self.report)?
            .advisor()
            .instead_of_ending(&self.session)
    }

    fn end(&self) -> Vec<Action> {
        Member::of(self.report).map_or(Vec::new(), |server| server.advisor().end(&self.session))
    }
}

/// The pool's own busy connections. If it has none, a limit that it shares with other pools is the cause.
fn busy_connections<'a>(view: PoolerView<'a>, pool: &PoolerPool) -> Vec<&'a PooledServer> {
    let busy = |wanted: &dyn Fn(&PooledServer) -> bool| -> Vec<&PooledServer> {
        let servers = view.pooler.servers.iter();
        servers
            .filter(|server| server.client.is_some() && wanted(server))
            .collect()
    };
    let own = busy(&|server| server.database == pool.database && server.user == pool.user);
    if !own.is_empty() {
        return own;
    }
    let settings = &view.pooler.settings;
    let shares_database = settings
        .database(&pool.database)
        .is_some_and(|database| database.connection_limit.is_some());
    let shares_user = settings.user_limit(&pool.user).is_some();
    busy(&|server| {
        shares_database && server.database == pool.database
            || shares_user && server.user == pool.user
    })
}

/// Those that wait for no one first, and among them whoever has held on longest.
fn holders<'a>(
    context: &Context<'a>,
    view: PoolerView<'_>,
    connections: &[&PooledServer],
) -> Vec<Holder<'a>> {
    let is_only_server = backends::servers(context.peers).count() == 1;
    let mut holders = Vec::new();
    for report in backends::servers(context.peers) {
        let Ok(sample) = report.sample.as_deref() else {
            continue;
        };
        let holder = |session, is_lock_root| Holder {
            report,
            session,
            is_lock_root,
        };
        let mut ids = BTreeSet::new();
        for connection in connections {
            if let Some(backend) = view.backend(connection, sample, is_only_server) {
                ids.insert(&backend.id);
                let mut session = backend.clone();
                session.pooled = Some(Box::new(view.route(connection, backend, sample)));
                holders.push(holder(session, false));
            }
        }
        holders.extend(outside_roots(sample, ids).map(|root| holder(root.clone(), true)));
    }
    let waits = |holder: &Holder<'_>| holder.session.state == SessionState::Waiting;
    holders.sort_by(|a, b| (b.session.held_seconds()).total_cmp(&a.session.held_seconds()));
    holders.sort_by_key(waits);
    holders
}

/// The ends of the lock chains that begin at `inside` and lead out of it.
fn outside_roots<'a>(
    sample: &'a Sample,
    inside: BTreeSet<&'a SessionId>,
) -> impl Iterator<Item = &'a Session> {
    let mut reached = inside.clone();
    loop {
        let known = reached.len();
        for wait in &sample.waits {
            if reached.contains(&wait.waiter) {
                reached.extend(wait.blocker_ids());
            }
        }
        if reached.len() == known {
            break;
        }
    }
    reached
        .into_iter()
        .filter(move |id| !inside.contains(id))
        .filter_map(|id| sample.sessions.get(id))
        .filter(|session| session.state != SessionState::Waiting)
}

#[derive(serde::Serialize)]
struct PoolEvidence<'a> {
    #[serde(flatten)]
    blame: Blame,
    database: &'a str,
    user: &'a str,
    pool_mode: &'a str,
    clients_waiting: u64,
    wait_max_seconds: f64,
    servers_active: u64,
    servers_limit: Option<u64>,
}

fn finding(context: &Context<'_>, view: PoolerView<'_>, pool: &PoolerPool) -> Finding {
    let key = Client::new(&pool.database, &pool.user, "").key();
    let connections = busy_connections(view, pool);
    let holders = holders(context, view, &connections);
    let is_overdue =
        |holder: &&Holder<'_>| holder.session.held_seconds() >= context.lock_wait_seconds();
    let mut culprits = Vec::from_iter(holders.iter().take(MAX_CULPRITS).map(Holder::shown));
    if culprits.is_empty() {
        let clients = connections
            .iter()
            .filter_map(|connection| context.sample.sessions.get(connection.client.as_ref()?));
        culprits = context.culprits(clients);
    }
    let (why, remedy) = match (holders.first(), culprits.first()) {
        (Some(holder), Some(shown)) if is_overdue(&holder) => (
            format!(
                "{} {} on {}",
                if holder.is_lock_root {
                    "those in use wait for a lock of"
                } else {
                    "one is held by"
                },
                shown.introduced(),
                shown.target
            ),
            if pool.mode == PoolMode::Session {
                "In session mode a client keeps its server connection until it leaves. Use transaction mode, or have idle clients disconnect."
            } else {
                "Server connections are held too long. End the holder, and keep calls to other services out of transactions. \
                 A larger pool would only move the queue into the server."
            },
        ),
        (Some(_), _) => (
            "no one holds one for long, so there is more work than the pool can carry".to_owned(),
            "Make the transactions quicker. Raise pool_size only if the server has processors and disks to spare.",
        ),
        (None, Some(client)) => (
            format!("one is held by a client of {}", client.who()),
            "To learn which transaction it is, watch the server too, and give both targets the same `cluster`.",
        ),
        (None, None) => (
            "the pooler has none in use".to_owned(),
            "The database is paused, or the pooler cannot log in to the server. Its log says which.",
        ),
    };
    let level = if pool.wait_max_seconds >= context.lock_wait_seconds() * CRITICAL_WAITS {
        Level::Critical
    } else {
        Level::Warning
    };
    Finding {
        summary: format!(
            "{} of {} {} waited up to {} for a server connection to {}; {why}.",
            human::count(pool.clients_waiting, "client"),
            pool.user,
            if pool.clients_waiting == 1 {
                "has"
            } else {
                "have"
            },
            human::duration(pool.wait_max_seconds),
            pool.database,
        ),
        object: Some(pool.database.clone()),
        culprits,
        evidence: Evidence::of(PoolEvidence {
            blame: Blame::new(usize::try_from(pool.clients_waiting).ok(), None),
            database: &pool.database,
            user: &pool.user,
            pool_mode: <&str>::from(pool.mode),
            clients_waiting: pool.clients_waiting,
            wait_max_seconds: human::to_milliseconds(pool.wait_max_seconds),
            servers_active: pool.servers_active,
            servers_limit: limit(view.pooler, pool),
        }),
        remedy: holders
            .first()
            .and_then(Holder::instead_of_ending)
            .unwrap_or(remedy.to_owned()),
        actions: holders
            .iter()
            .filter(is_overdue)
            .filter(|holder| holder.session.state != SessionState::Waiting)
            .take(MAX_ENDED)
            .flat_map(Holder::end)
            .collect(),
        involvement: involvement(context, pool, &holders),
        symptom_of: lost_server(context).filter(|_| connections.is_empty()),
        ..context.finding(Kind::PoolerQueue, level, key.trim_end_matches(':'))
    }
}

/// A pooler does not say which of the cluster's servers a pool uses, so this needs the primary, or all, to be gone.
fn lost_server(context: &Context<'_>) -> Option<String> {
    let has_primary = backends::servers(context.peers).any(|server| server.is_of_primary());
    backends::servers(context.peers)
        .find_map(|server| cluster::outage_of(server))
        .filter(|_| !has_primary)
}

/// It is the symptom of a queue on the server that takes up half of its connections.
fn involvement(context: &Context<'_>, pool: &PoolerPool, holders: &[Holder<'_>]) -> Involvement {
    let is_queued = |one: &&Session| {
        one.state == SessionState::Waiting && one.database == pool.database && one.user == pool.user
    };
    let stuck = |client: &Session| Stuck {
        id: client.id.clone(),
        is_client: true,
        queue: Queue::Pooler(client.database.clone(), client.user.clone()),
        seconds: client.statement_seconds.unwrap_or(0.0),
    };
    let stuck = context
        .sample
        .sessions
        .iter()
        .filter(is_queued)
        .map(stuck)
        .collect();
    let own = holders.iter().filter(|holder| !holder.is_lock_root);
    let held_by =
        Vec::from_iter(own.map(|one| SessionKey::new(&one.report.target.name, &one.session.id)));
    Involvement {
        accounted_min: held_by.len().div_ceil(2),
        ..Involvement::new(Precedence::PoolerQueue, held_by, stuck)
    }
}
