//! Which sessions work or wait, and under which names their time is counted.

use compact_str::CompactString;

use super::counters::Counters;
use super::statement_keys::StatementKeys;
use crate::diagnosis::Context;
use crate::diagnosis::locks::wait_graph::Waiter;
use crate::report::{ActiveSession, ActiveSessions, NO_NAME, SessionClass};
use crate::sample::{
    Collector, Engine, Layer, Purpose, Session, SessionKind, SessionState, Wait, WaitKind,
};

/// On a CPU, or in a wait that the server does not show.
const RUNNING: &str = "running";
const UNKNOWN_ROOT: &str = "(unknown)";
const CYCLE: &str = "(cycle)";
const MAX_NAME_BYTES: usize = 128;

#[derive(Default)]
pub struct Sampler {
    keys: StatementKeys,
    by_wait: Counters,
    by_application: Counters,
}

impl Sampler {
    /// `None` unless this poll stands for the `interval` before it: the first after a start or an outage does not.
    pub fn measure(&mut self, context: &Context<'_>) -> Option<ActiveSessions> {
        let sample = context.sample;
        if !context.target.collects(Collector::Activity)
            || !sample.coverage.sees(Collector::Sessions)
            || context.previous.is_none()
        {
            return None;
        }
        self.keys.advance(sample);
        let mut sessions: Vec<ActiveSession> = (sample.sessions.iter())
            .filter_map(|session| self.describe(context, session))
            .collect();
        for worker in &sample.parallel_workers {
            let leader = sample.sessions.get(&worker.leader);
            let leader = leader.and_then(|leader| self.describe(context, leader));
            sessions.extend(leader.map(|leader| ActiveSession {
                wait: worker.wait_event.as_deref().unwrap_or(RUNNING).into(),
                root_blocker: None,
                ..leader
            }));
        }
        let clients = sessions
            .iter()
            .filter(|one| one.class == SessionClass::Client);
        Some(ActiveSessions {
            ranked_as: self.keys.take_learnt(),
            seconds_by_wait: self
                .by_wait
                .count(context, clients.clone().map(|one| &*one.wait)),
            seconds_by_application: self
                .by_application
                .count(context, clients.map(|one| &*one.application)),
            sessions,
        })
    }

    fn describe(&mut self, context: &Context<'_>, session: &Session) -> Option<ActiveSession> {
        let class = class(session, context.engine())?;
        let (application, host) = application_and_host(session);
        let waiter = context.graph.waiter(&session.id);
        // No lock finding explains such a wait, and its holder is not looked up.
        let brief = (context.sample.brief_waits.iter()).find(|wait| wait.waiter == session.id);
        let lock = waiter.map(|one| one.wait).or(brief);
        let root = (waiter.map(|one| root_blocker(context, one))).or(brief.map(|_| UNKNOWN_ROOT));
        Some(ActiveSession {
            id: session.id.clone(),
            class,
            is_stuck: is_stuck(session) && brief.is_none(),
            statement: self
                .keys
                .of(session, context.target.settings.statement_text),
            wait: name(wait(context.engine(), session, lock)),
            application: name(application),
            user: name(&session.user),
            database: name(&session.database),
            host: name(host),
            root_blocker: root.map(name),
        })
    }
}

fn name(given: &str) -> CompactString {
    match given {
        "" => NO_NAME.into(),
        _ => given[..given.floor_char_boundary(MAX_NAME_BYTES)].into(),
    }
}

fn is_stuck(session: &Session) -> bool {
    matches!(
        session.state,
        SessionState::Waiting | SessionState::Committing
    ) || session.state.is_running() && session.wait == WaitKind::Lock
}

fn class(session: &Session, engine: Engine) -> Option<SessionClass> {
    // The server's own processes look active all their lives.
    let has_a_task = is_stuck(session)
        || session.transaction.is_some()
        || session.purpose == Purpose::Backup
        || engine == Engine::MySql && session.statement.is_some();
    match (session.kind, session.state) {
        (SessionKind::Monitor, _) | (_, SessionState::Idle) => None,
        // It has not logged in yet, and may be one of ours.
        (SessionKind::Client, SessionState::Active)
            if session.user.is_empty() && session.statement.is_none() =>
        {
            None
        }
        (SessionKind::Background, _) => has_a_task.then_some(SessionClass::Background),
        _ if !session.is_client() => Some(SessionClass::Background),
        (_, state) if state.is_running() => Some(SessionClass::Client),
        _ => Some(SessionClass::IdleInTransaction),
    }
}

/// Behind a pooler they are its client's, if that is known.
fn application_and_host(session: &Session) -> (&str, &str) {
    match session
        .pooled
        .as_ref()
        .and_then(|pooled| pooled.client.as_ref())
    {
        Some(client) if client.application.is_empty() => (&session.application, &client.host),
        Some(client) => (&client.application, &client.host),
        None => (&session.application, &session.host),
    }
}

fn wait<'a>(engine: Engine, session: &'a Session, lock: Option<&Wait>) -> &'a str {
    match (engine, session.state) {
        (Engine::PgBouncer, SessionState::Waiting) => "waiting for a server connection",
        (Engine::PgBouncer, _) => "holding a server connection",
        (_, SessionState::IdleInTransaction) => "idle in transaction",
        (_, SessionState::Prepared) => "prepared transaction",
        // Its thread's state is that of any other write.
        (Engine::MySql, _) if lock.is_some_and(|one| one.layer == Layer::Row) => "row lock",
        _ => session.wait_event.as_deref().unwrap_or(RUNNING),
    }
}

/// Behind several roots, its time goes to the most waited for, so that the roots' seconds add up.
fn root_blocker<'a>(context: &Context<'a>, waiter: &Waiter<'_>) -> &'a str {
    let Some(root) = (waiter.roots.first()).and_then(|place| context.graph.roots.get(*place))
    else {
        return if waiter.cycles.is_empty() {
            UNKNOWN_ROOT
        } else {
            CYCLE
        };
    };
    let names = [application_and_host(root.session).0, &root.session.user];
    names
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or(UNKNOWN_ROOT)
}
