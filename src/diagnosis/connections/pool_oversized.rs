//! `pool_oversized`: sessions crowd each other, or an application holds far more connections than it uses.

use std::collections::BTreeMap;

use super::applications::{Application, Holding, by_application, follow};
use super::load::{mean, wait_kind};
use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human::to_milliseconds as rounded;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Collector, Engine, Session, SessionState, WaitKind};

diagnosis! {
    kind: PoolOversized,
    causes: [Contention, MostlyIdle],
    collectors: [Sessions],
    labels: ObjectAndApplication,
    prevention: "Size each pool by the throughput that is measured, not by the number of threads.",
    detector: PoolOversized::default(),
}

/// A poll is crowded if this many wait, and `WAITERS_PER_WORKER` times as many as work.
const MIN_WAITERS: u64 = 8;
const WAITERS_PER_WORKER: u64 = 3;
/// The share of a window's polls that must be crowded to open the finding, and to keep it open.
const CROWDED_TO_OPEN: f64 = 0.75;
const CROWDED_TO_STAY: f64 = 0.5;

/// Longer than a client takes between two statements of a transaction that keeps moving.
const IDLE_HOLDER_SECONDS: f64 = 0.25;
const MIN_IDLE_POOL: u64 = 20;
/// A pool is mostly idle if on average it uses no more than this share, and never more than half.
const MAX_USED_RATIO: f64 = 0.1;

#[derive(Default)]
pub struct PoolOversized {
    crowd: Window<Crowd>,
    is_crowded: bool,
    /// Who had the most waiters in the latest crowded poll.
    crowder: Option<Application>,
    usage: BTreeMap<Application, Window<Usage>>,
}

struct Crowd {
    waiting: u64,
    working: u64,
}

impl Crowd {
    fn is_crowded(&self) -> bool {
        self.waiting >= MIN_WAITERS.max(self.working * WAITERS_PER_WORKER)
    }
}

struct Usage {
    open: u64,
    in_use: u64,
}

impl Detector for PoolOversized {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        // Idle clients are what a pooler is for.
        if !context.sample.coverage.sees(Collector::Sessions)
            || context.engine() == Engine::PgBouncer
        {
            return;
        }

        out.findings.extend(self.contention(context));
        let holdings = context.applications.direct();
        follow(&mut self.usage, holdings, |holding, window| {
            let usage = Usage {
                open: holding.sessions.len() as u64,
                in_use: holding.count(|session| session.state != SessionState::Idle),
            };
            window.push(context.sample.taken, usage, context.target.settings.window);
            out.findings.extend(mostly_idle(context, holding, window));
        });
    }
}

impl PoolOversized {
    fn contention(&mut self, context: &Context<'_>) -> Option<Finding> {
        let span = context.target.settings.window;
        let clients = || context.sample.clients();
        let waiters = by_application(clients().filter(|one| is_in_a_moving_queue(context, one)));
        let is_working =
            |session: &&Session| matches!(wait_kind(session), Some(WaitKind::None | WaitKind::Io));
        let crowd = Crowd {
            waiting: waiters.iter().map(|of| of.sessions.len() as u64).sum(),
            working: clients().filter(is_working).count() as u64,
        };
        if crowd.is_crowded() {
            self.crowder = waiters.first().map(|holding| holding.application.clone());
        }
        self.crowd.push(context.sample.taken, crowd, span);
        let mean_of =
            |part: fn(&Crowd) -> u64| mean(self.crowd.iter().map(|(_, crowd)| part(crowd)));
        let needed = if self.is_crowded {
            CROWDED_TO_STAY
        } else {
            CROWDED_TO_OPEN
        };
        self.is_crowded =
            self.crowd.covers(span) && mean_of(|crowd| crowd.is_crowded().into()) >= needed;
        let crowder = self.crowder.as_ref().filter(|_| self.is_crowded)?;

        let waiting = mean_of(|crowd| crowd.waiting);
        let working = mean_of(|crowd| crowd.working);
        let is_its = |one: &&Session| one.application == crowder.name && one.user == crowder.user;
        let mut culprits = Vec::from_iter(clients().filter(is_its));
        culprits.sort_by_key(|session| !session.state.is_running());
        let own = Use::Crowded {
            mean_waiting_sessions: rounded(waiting),
            mean_working_sessions: rounded(working),
            connections: culprits.len(),
        };
        Some(Finding {
            cause: Some(Cause::Contention.name()),
            summary: format!(
                "On average {waiting:.0} sessions wait on locks or latches while {working:.1} work; most belong to {}, \
                 which has {} connections.",
                crowder.who(),
                culprits.len()
            ),
            culprits: context.culprits(culprits),
            evidence: evidence(context, own),
            remedy: format!(
                "More connections only lengthen this queue. Halve the pool and measure the throughput{}; give web and batch work \
                 pools of their own. If the waits persist, shorten the transactions.",
                starting_size(context).map_or(String::new(), |size| format!(
                    ", on the way to about {size} connections for the whole server"
                ))
            ),
            ..context.finding(Kind::PoolOversized, Level::Warning, "contention")
        })
    }
}

/// Those stuck behind one long or idle transaction are a lock queue, which no pool size would cure.
fn is_in_a_moving_queue(context: &Context<'_>, session: &Session) -> bool {
    if !matches!(wait_kind(session), Some(WaitKind::Lock | WaitKind::Latch)) {
        return false;
    }
    let stuck_seconds = context.target.settings.window.as_secs_f64() / 2.0;
    let is_old = |seconds: Option<f64>| seconds.is_some_and(|seconds| seconds >= stuck_seconds);
    let is_to_blame = |root: &Session| {
        root.held_seconds() >= stuck_seconds
            || root.idle_seconds >= Some(IDLE_HOLDER_SECONDS)
            || !root.is_client()
            || matches!(
                root.state,
                SessionState::Prepared | SessionState::RollingBack
            )
            || root.state == SessionState::Committing
                && root.statement_seconds >= Some(IDLE_HOLDER_SECONDS)
    };
    let waiter = context.graph.waiter(&session.id);
    let mut roots = waiter
        .into_iter()
        .flat_map(|waiter| &waiter.roots)
        .filter_map(|root| context.graph.roots.get(*root));
    !is_old(session.statement_seconds) && !roots.any(|root| is_to_blame(root.session))
}

fn mostly_idle(
    context: &Context<'_>,
    holding: &Holding<'_>,
    window: &Window<Usage>,
) -> Option<Finding> {
    let usages = window.iter().map(|(_, usage)| usage);
    let fewest_open = usages.clone().map(|usage| usage.open).min()?;
    let most_used = usages.clone().map(|usage| usage.in_use).max()?;
    let mean_used = mean(usages.map(|usage| usage.in_use));
    let is_mostly_idle = window.covers(context.target.settings.window)
        && fewest_open >= MIN_IDLE_POOL.max(2 * most_used)
        && mean_used <= fewest_open as f64 * MAX_USED_RATIO;
    let open = holding.sessions.len();
    is_mostly_idle.then(|| Finding {
        cause: Some(Cause::MostlyIdle.name()),
        summary: format!(
            "Of the {open} connections that {} holds, it uses {mean_used:.1} on average and {most_used} at most.",
            holding.application.who()
        ),
        culprits: context.culprits(holding.longest_idle_first()),
        evidence: evidence(
            context,
            Use::MostlyIdle { connections: open, mean_in_use: rounded(mean_used), most_in_use: most_used },
        ),
        remedy: "Idle connections cost memory and take slots that a deploy needs. If this is no quiet hour, halve the pool and \
                 measure, or lower the number of idle connections that it keeps."
            .to_owned(),
        ..context.finding(Kind::PoolOversized, Level::Info, &format!("mostly_idle:{}", holding.application.key()))
    })
}

fn starting_size(context: &Context<'_>) -> Option<u64> {
    let target = context.target;
    Some(2 * u64::from(target.cores?) + u64::from(target.disks.unwrap_or(1)))
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Use {
    Crowded {
        mean_waiting_sessions: f64,
        mean_working_sessions: f64,
        connections: usize,
    },
    MostlyIdle {
        connections: usize,
        mean_in_use: f64,
        most_in_use: u64,
    },
}

#[derive(serde::Serialize)]
struct PoolEvidence {
    #[serde(flatten)]
    own: Use,
    mean_active_sessions: Option<f64>,
    transactions_per_second: Option<f64>,
    seconds_per_transaction: Option<f64>,
    starting_pool_size: Option<u64>,
    work_mem_total_bytes: Option<u64>,
}

/// Adds the figures of the whole server to `own`.
fn evidence(context: &Context<'_>, own: Use) -> Evidence {
    let measures = &context.measures.connections;
    let active = measures.mean_active_sessions;
    let throughput = measures.transactions_per_second;
    // Little's law.
    let seconds_per_transaction = active
        .zip(throughput.filter(|rate| *rate > 0.0))
        .map(|(active, rate)| (active / rate * 1e6).round() / 1e6);
    let settings = context.sample.slow.settings.as_ref();
    let work_mem_bytes = settings.and_then(|settings| settings.work_mem_bytes);
    Evidence::of(PoolEvidence {
        own,
        mean_active_sessions: active.map(rounded),
        transactions_per_second: throughput.map(rounded),
        seconds_per_transaction,
        starting_pool_size: starting_size(context),
        work_mem_total_bytes: work_mem_bytes
            .zip(context.sample.connections_used)
            .map(|(bytes, connections)| bytes.saturating_mul(connections)),
    })
}
