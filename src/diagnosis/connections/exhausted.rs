//! `connections_exhausted`: use nears the limit of the server, a role, a database or a pooler.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::applications::{Holding, by_application, states};
use super::role_limits;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::label_budget::LabelBudget;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::report::{
    Action, ApplicationConnections, Budget, Evidence, Finding, Involvement, Kind, Level, OTHER,
    Precedence,
};
use crate::sample::{Collector, Engine, Session, SessionKind, SessionState};

diagnosis! {
    kind: ConnectionsExhausted,
    causes: [ServerLimit, RoleLimit, DatabaseLimit, PoolerLimit],
    collectors: [Sessions, RoleLimits, Settings],
    metrics: {
        ROLE_USED: Gauge "role_connections_used" ["user"] "Connection slots that a user holds.";
        ROLE_LIMIT: Gauge "role_connections_limit" ["user"] "A user's connection limit, if it has one.";
        DATABASE_USED: Gauge "database_connections_used" ["database"] "Connection slots held in a database.";
        DATABASE_LIMIT: Gauge "database_connections_limit" ["database"] "A database's connection limit, if it has one.";
    },
    labels: ObjectAndApplication,
    prevention: "Declare the pools, so that dbtriage check adds them up, and give each role a connection limit.",
    detector: ConnectionsExhausted::default(),
}

const OPENS_AT_RATIO: f64 = 0.8;
/// Lower, so that use which hovers about the line is one finding.
const CLOSES_BELOW_RATIO: f64 = 0.75;
/// A server that would be fuller than this with no session stuck is full for a reason of its own.
const FULL_ANYWAY_RATIO: f64 = 0.9;
const MAX_HOLDERS: usize = 10;

#[derive(Default)]
pub struct ConnectionsExhausted {
    open: BTreeSet<String>,
    users: LabelBudget<String>,
    databases: LabelBudget<String>,
}

#[derive(Clone, Copy, Default)]
struct Slots {
    used: u64,
    limit: Option<u64>,
}

#[derive(Clone, Copy)]
enum Scope<'a> {
    Target,
    Role(&'a str),
    Database(&'a str),
}

impl Detector for ConnectionsExhausted {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let sample = context.sample;
        let mut limits = Vec::new();
        limits.extend(sample.connections_used.map(|used| {
            let limit = sample.connections_limit;
            (Scope::Target, Slots { used, limit })
        }));
        if sample.coverage.sees(Collector::Sessions) && context.engine() != Engine::PgBouncer {
            let mut role_limits = role_limits::by_user(sample);
            let ours = (role_limits::accounts(sample).iter()).filter(|account| account.is_ours);
            for account in
                ours.filter(|ours| !sample.logged_in().any(|client| client.user == ours.user))
            {
                role_limits.remove(account.user.as_str());
            }
            let roles = slots(context, |user, _| user, role_limits);
            let given = (sample.slow.settings.iter()).flat_map(|all| &all.database_limits);
            let given = given.map(|(name, limit)| (name.as_str(), Some(*limit)));
            let databases = slots(context, |_, database| database, given.collect());
            for (user, slots) in labelled(context, &roles, &mut self.users) {
                out.add(&ROLE_USED, &[&user], slots.used);
                out.add(&ROLE_LIMIT, &[&user], slots.limit);
            }
            for (name, slots) in labelled(context, &databases, &mut self.databases) {
                out.add(&DATABASE_USED, &[&name], slots.used);
                out.add(&DATABASE_LIMIT, &[&name], slots.limit);
            }
            limits.extend(roles.iter().map(|(name, of)| (Scope::Role(name), *of)));
            limits.extend((databases.iter()).map(|(name, of)| (Scope::Database(name), *of)));
        }
        let was_open = std::mem::take(&mut self.open);
        for (scope, Slots { used, limit }) in limits {
            let Some(limit) =
                limit.filter(|limit| used > 0 && used as f64 >= *limit as f64 * CLOSES_BELOW_RATIO)
            else {
                continue;
            };
            let key = scope.key();
            if used as f64 >= limit as f64 * OPENS_AT_RATIO || was_open.contains(&key) {
                out.findings.push(finding(context, scope, used, limit));
                self.open.insert(key);
            }
        }
    }
}

/// Every name that has a client or a limit, the fullest first. Our own connections count where clients are,
/// as they do for the server.
fn slots<'a>(
    context: &Context<'a>,
    name_of: fn(user: &'a str, database: &'a str) -> &'a str,
    limits: BTreeMap<&'a str, Option<u64>>,
) -> Vec<(&'a str, Slots)> {
    let mut slots: BTreeMap<&str, Slots> = limits
        .into_iter()
        .filter(|(_, limit)| limit.is_some())
        .map(|(name, limit)| (name, Slots { used: 0, limit }))
        .collect();
    let sample = context.sample;
    for session in sample.logged_in() {
        let name = name_of(&session.user, &session.database);
        if session.id.connection().is_some() && !name.is_empty() {
            slots.entry(name).or_default().used += 1;
        }
    }
    let listed = (sample.sessions.iter())
        .filter(|session| session.kind == SessionKind::Monitor)
        .map(|session| (name_of(&session.user, &session.database), 1));
    let resting = (sample.resting_monitors.iter())
        .map(|ours| (name_of(&ours.user, &ours.database), ours.connections));
    for (name, connections) in listed.chain(resting) {
        if let Some(slots) = slots.get_mut(name).filter(|slots| slots.used > 0) {
            slots.used += connections;
        }
    }
    let mut slots: Vec<_> = slots.into_iter().collect();
    slots.sort_by_key(|(_, slots)| Reverse(slots.used));
    slots
}

/// What is folded has no limit, since limits do not add up to one.
fn labelled(
    context: &Context<'_>,
    all: &[(&str, Slots)],
    budget: &mut LabelBudget<String>,
) -> BTreeMap<String, Slots> {
    budget.advance(context.sample.taken);
    let mut labelled: BTreeMap<String, Slots> = BTreeMap::new();
    for (name, slots) in all {
        let label = budget.value(name);
        let limit = slots.limit.filter(|_| label != OTHER);
        let sum = labelled.entry(label).or_default();
        (sum.used, sum.limit) = (sum.used + slots.used, limit);
    }
    labelled
}

impl Scope<'_> {
    fn key(self) -> String {
        match self {
            Self::Target => String::new(),
            Self::Role(name) => format!("role:{name}"),
            Self::Database(name) => format!("database:{name}"),
        }
    }

    fn includes(self, session: &Session) -> bool {
        match self {
            Self::Target => true,
            Self::Role(name) => session.user == name,
            Self::Database(name) => session.database == name,
        }
    }
}

#[derive(serde::Serialize)]
struct SlotsEvidence {
    used: u64,
    limit: u64,
    applications: Vec<ApplicationConnections>,
}

fn finding(context: &Context<'_>, scope: Scope<'_>, used: u64, limit: u64) -> Finding {
    let budget = context.measures.connections.budget.as_ref();
    let holdings = by_application(context.sample.logged_in().filter(|one| scope.includes(one)));
    let largest_few = holdings.iter().take(MAX_HOLDERS);
    let (cause, object, owner) = match scope {
        Scope::Target if context.engine() == Engine::PgBouncer => {
            (Cause::PoolerLimit, None, "The pooler".to_owned())
        }
        Scope::Target => (Cause::ServerLimit, None, "The server".to_owned()),
        Scope::Role(name) => (Cause::RoleLimit, Some(name), format!("The user {name}")),
        Scope::Database(name) => (
            Cause::DatabaseLimit,
            Some(name),
            format!("The database {name}"),
        ),
    };
    let is_planned = matches!(scope, Scope::Role(user) if (used..=limit).contains(&declared_demand(budget, user)));
    let (level, consequence) = match used >= limit {
        _ if is_planned => (Level::Info, ", as its declared pools plan"),
        true => (Level::Critical, " and refuses more"),
        false => (Level::Warning, ""),
    };
    let largest = holdings.first();
    let holder = largest.map_or("; their holders cannot be seen".to_owned(), |holding| {
        let connections = holding.by_state();
        format!(
            "; {} holds {} ({})",
            holding.application.who(),
            connections.total,
            states(&connections)
        )
    });
    Finding {
        cause: Some(cause.name()),
        summary: format!("{owner} has {used} of {limit} connections in use{consequence}{holder}."),
        object: object.map(str::to_owned),
        culprits: context.culprits(largest.map(Holding::longest_idle_first).unwrap_or_default()),
        evidence: Evidence::of(SlotsEvidence {
            used,
            limit,
            applications: largest_few.map(Holding::by_state).collect(),
        }),
        remedy: remedy(cause).to_owned(),
        actions: largest
            .filter(|_| !is_planned)
            .map(|holding| actions(context, cause, limit, holding))
            .unwrap_or_default(),
        involvement: involvement(context, scope, level, used, limit),
        ..context.finding(Kind::ConnectionsExhausted, level, &scope.key())
    }
}

/// It is the symptom of a queue without whose members there would be room.
fn involvement(
    context: &Context<'_>,
    scope: Scope<'_>,
    level: Level,
    used: u64,
    limit: u64,
) -> Involvement {
    let ratio = match level {
        Level::Info => return Involvement::default(),
        Level::Warning => CLOSES_BELOW_RATIO,
        Level::Critical => FULL_ANYWAY_RATIO,
    };
    let is_stuck =
        |one: &&Session| matches!(one.state, SessionState::Waiting | SessionState::Committing);
    let stuck = context
        .sample
        .logged_in()
        .filter(|one| scope.includes(one))
        .filter(is_stuck);
    Involvement {
        accounted_min: (used as f64 - limit as f64 * ratio) as usize + 1,
        ..Involvement::new(
            Precedence::Effect,
            stuck.map(|one| context.key(&one.id)).collect(),
            Vec::new(),
        )
    }
}

fn declared_demand(budget: Option<&Budget>, user: &str) -> u64 {
    let lines = budget.iter().flat_map(|budget| &budget.pools);
    lines
        .filter(|line| line.user.as_deref() == Some(user))
        .fold(0, |sum, line| sum.saturating_add(line.demand))
}

fn actions(context: &Context<'_>, cause: Cause, limit: u64, largest: &Holding<'_>) -> Vec<Action> {
    if cause == Cause::PoolerLimit {
        return vec![
            context
                .advisor()
                .admit_more_clients(limit.saturating_mul(2)),
        ];
    }
    let (user, holder) = (&largest.application.user, largest.application.who());
    let idle = largest.longest_idle_first().into_iter();
    let idle = idle.filter(|one| one.state == SessionState::Idle && one.pooled.is_none());
    let endings = idle.filter_map(|session| context.advisor().free_slot(session, &holder));
    let is_the_trouble = cause != Cause::RoleLimit && largest.sessions.len() as u64 > limit / 2;
    let cap = role_limits::leaving_room(context, user, limit).filter(|_| is_the_trouble);
    let effect = "Ends no session, but keeps this user from taking the last slots.";
    let limits = cap
        .into_iter()
        .flat_map(|cap| role_limits::set(context, user, cap, effect));
    limits.chain(endings.take(MAX_ENDED)).collect()
}

fn remedy(cause: Cause) -> &'static str {
    match cause {
        Cause::PoolerLimit => {
            "Raise max_client_conn, since a client costs the pooler little, unless the application leaks connections."
        }
        Cause::RoleLimit => {
            "The limit is shielding the other users. Make this user's pools smaller, or raise its limit if the budget has room."
        }
        Cause::ServerLimit | Cause::DatabaseLimit => {
            "Make the largest holder's pool smaller or run fewer of its instances. Give each role a connection limit, so that one \
             cannot lock the others out, or put a pooler in front. If the holders wait for a lock, end that wait first."
        }
    }
}
