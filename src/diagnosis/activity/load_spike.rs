//! `load_spike`: far more sessions at work than in the last hour, and than at this time on other days.

use std::collections::{BTreeMap, VecDeque};

use compact_str::CompactString;
use serde::Serialize;

use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{ActiveSessions, Evidence, Finding, Kind, Level, NO_NAME, SessionClass};
use crate::sample::{Engine, Moment, StatementId};

diagnosis! {
    kind: LoadSpike,
    collectors: [Sessions],
    labels: ObjectAndApplication,
    prevention: "Try new statements on data of production's size, and give batch jobs a small pool and a statement time-out.",
    detector: LoadSpike::default(),
}

/// Load is taken in steps of a quarter of `window`, and a spike must show in four in a row.
const STEPS_PER_WINDOW: usize = 4;
const MIN_PAST_STEPS: usize = STEPS_PER_WINDOW;
const MAX_PAST_STEPS: usize = 60 * STEPS_PER_WINDOW;
/// A spike may take this long to build up, so these do not count as an earlier peak.
const RISING_STEPS: usize = 4 * STEPS_PER_WINDOW;

const TIMES_USUAL: f64 = 3.0;
const TIMES_EARLIER_PEAK: f64 = 1.5;
/// Stands in for `cores` where those are not known.
const MIN_GROWTH_SESSIONS: f64 = 3.5;
/// It closes below this share of the load at which it would open.
const CLOSES_AT: f64 = 0.67;

const MAX_REMEMBERED: usize = 100;
const MAX_NAMED: usize = 5;
/// What grew by less than this share of the whole growth is not named.
const MIN_SHARE_OF_GROWTH: f64 = 0.1;
const GIST_CHARACTERS: usize = 120;

/// Mean sessions at work.
#[derive(Default)]
struct Load {
    sessions: f64,
    by_statement: BTreeMap<StatementId, f64>,
    by_application: BTreeMap<CompactString, f64>,
}

impl Load {
    /// Moves `weight` of the way towards `other`.
    fn blend(&mut self, other: &Self, weight: f64) {
        fn blend<K: Ord + Clone>(
            own: &mut BTreeMap<K, f64>,
            other: &BTreeMap<K, f64>,
            weight: f64,
        ) {
            own.values_mut()
                .for_each(|sessions| *sessions *= 1.0 - weight);
            for (key, sessions) in other {
                *own.entry(key.clone()).or_default() += sessions * weight;
            }
            if own.len() > 2 * MAX_REMEMBERED {
                let mut largest = Vec::from_iter(std::mem::take(own));
                largest.sort_by(|(_, a), (_, b)| b.total_cmp(a));
                own.extend(largest.into_iter().take(MAX_REMEMBERED));
            }
        }
        self.sessions += (other.sessions - self.sessions) * weight;
        blend(&mut self.by_statement, &other.by_statement, weight);
        blend(&mut self.by_application, &other.by_application, weight);
    }

    fn of_poll(active: &ActiveSessions) -> Self {
        let mut load = Self::default();
        let clients = active
            .sessions
            .iter()
            .filter(|one| one.class == SessionClass::Client);
        // When most are stuck, the rest are mostly on their way into the same queue.
        if 2 * active.at_work().count() > clients.count() {
            for session in active.at_work() {
                load.sessions += 1.0;
                *load
                    .by_application
                    .entry(session.application.clone())
                    .or_default() += 1.0;
                if let Some(statement) = &session.statement {
                    *load.by_statement.entry(statement.key).or_default() += 1.0;
                }
            }
        }
        load
    }
}

#[derive(Default)]
struct LoadSpike {
    /// The step under way: when it began, its polls, and their mean.
    step: Option<(Moment, f64, Load)>,
    /// The steps of the last `window`.
    recent: VecDeque<Load>,
    /// The steps before those, but for a spike's own.
    past_sessions: VecDeque<f64>,
    past: Load,
    open: Option<Spike>,
}

struct Spike {
    usual_sessions: f64,
    /// Its first culprit stays of one application, since that is a label of the alert.
    application: Option<CompactString>,
    texts: BTreeMap<StatementId, Option<String>>,
}

impl Detector for LoadSpike {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let Some(active) = (context.measures.active_sessions.as_ref())
            .filter(|_| context.engine() != Engine::PgBouncer)
        else {
            // What comes after a gap must hold for a whole window of its own.
            self.step = None;
            if self.open.is_none() {
                self.recent.clear();
            }
            out.findings
                .extend(self.finding(context, &ActiveSessions::default()));
            return;
        };
        self.follow_keys(&active.ranked_as);
        let now = context.sample.taken;
        let (began, polls, load) = self.step.get_or_insert_with(|| (now, 0.0, Load::default()));
        *polls += 1.0;
        load.blend(&Load::of_poll(active), 1.0 / *polls);
        let settings = &context.target.settings;
        let seconds = now.seconds_since(*began) + 1.5 * settings.interval.as_secs_f64();
        if seconds > settings.window.as_secs_f64() / STEPS_PER_WINDOW as f64
            && let Some((.., load)) = self.step.take()
        {
            self.add_step(load);
            self.judge(context);
        }
        out.findings.extend(self.finding(context, active));
    }
}

#[derive(Serialize)]
struct SpikeEvidence<'a> {
    mean_active_sessions: f64,
    usual_active_sessions: f64,
    cores: Option<u32>,
    statements: Vec<GrownStatement<'a>>,
    applications: Vec<GrownApplication<'a>>,
}

#[derive(Serialize)]
struct GrownStatement<'a> {
    key: String,
    statement: Option<&'a str>,
    #[serde(flatten)]
    growth: Growth,
}

#[derive(Serialize)]
struct GrownApplication<'a> {
    application: &'a str,
    #[serde(flatten)]
    growth: Growth,
}

#[derive(Clone, Copy, Serialize)]
struct Growth {
    mean_active_sessions: f64,
    usual_active_sessions: f64,
}

impl Growth {
    fn sessions(self) -> f64 {
        self.mean_active_sessions - self.usual_active_sessions
    }
}

fn rounded(sessions: f64) -> f64 {
    (sessions * 100.0).round() / 100.0
}

/// What grew most first.
fn grown<'a, K: Ord>(
    now: &'a BTreeMap<K, f64>,
    past: &BTreeMap<K, f64>,
    growth: f64,
) -> Vec<(&'a K, Growth)> {
    let growth_of = |(key, sessions): (&'a K, &f64)| {
        let usual_active_sessions = rounded(past.get(key).copied().unwrap_or(0.0));
        (
            key,
            Growth {
                mean_active_sessions: rounded(*sessions),
                usual_active_sessions,
            },
        )
    };
    let mut all: Vec<_> = now.iter().map(growth_of).collect();
    all.sort_by(|(_, a), (_, b)| b.sessions().total_cmp(&a.sessions()));
    let large = all
        .iter()
        .take_while(|(_, one)| one.sessions() >= MIN_SHARE_OF_GROWTH * growth);
    all.truncate(large.count().clamp(1, MAX_NAMED));
    all
}

impl LoadSpike {
    /// A statement whose id has just been learnt is not a new one.
    fn follow_keys(&mut self, ranked_as: &[(StatementId, StatementId)]) {
        let under_way = self.step.iter_mut().map(|(.., load)| load);
        for load in under_way.chain(&mut self.recent).chain([&mut self.past]) {
            for (key, id) in ranked_as {
                if let Some(sessions) = load.by_statement.remove(key) {
                    *load.by_statement.entry(*id).or_default() += sessions;
                }
            }
        }
    }

    fn add_step(&mut self, load: Load) {
        self.recent.push_back(load);
        if self.recent.len() > STEPS_PER_WINDOW
            && let Some(oldest) = self.recent.pop_front().filter(|_| self.open.is_none())
        {
            if self.past_sessions.len() == MAX_PAST_STEPS {
                self.past_sessions.pop_front();
            }
            self.past_sessions.push_back(oldest.sessions);
            self.past
                .blend(&oldest, 1.0 / self.past_sessions.len() as f64);
        }
    }

    fn judge(&mut self, context: &Context<'_>) {
        // An instance that was added to take load is quiet only until the pools find it.
        let needed_steps = if context.target.is_found() {
            MAX_PAST_STEPS
        } else {
            MIN_PAST_STEPS
        };
        if self.past_sessions.len() < needed_steps || self.recent.len() < STEPS_PER_WINDOW {
            return;
        }
        let mut sorted = Vec::from_iter(self.past_sessions.iter().copied());
        sorted.sort_by(f64::total_cmp);
        let usual_sessions = sorted[(sorted.len() - 1) / 2];
        let earlier = self.past_sessions.iter().rev().skip(RISING_STEPS).copied();
        let earlier_peak = highest_window(&Vec::from_iter(earlier))
            .max(context.sample.usual_peak_sessions.unwrap_or(0.0));
        let capacity = context
            .target
            .cores
            .map_or(usual_sessions + MIN_GROWTH_SESSIONS, f64::from);
        let limit = capacity
            .max(TIMES_USUAL * usual_sessions)
            .max(TIMES_EARLIER_PEAK * earlier_peak);
        let mut recent = self.recent.iter().map(|step| step.sessions);
        if self.open.is_none() && recent.clone().all(|sessions| sessions > limit) {
            self.open = Some(Spike {
                usual_sessions,
                application: None,
                texts: BTreeMap::new(),
            });
        } else if recent.all(|sessions| sessions < CLOSES_AT * limit) {
            self.open = None;
        }
    }

    fn finding(&mut self, context: &Context<'_>, active: &ActiveSessions) -> Option<Finding> {
        let spike = self.open.as_mut()?;
        let mut load = Load::default();
        for (count, step) in (1..).zip(&self.recent) {
            load.blend(step, 1.0 / f64::from(count));
        }
        let growth = load.sessions - spike.usual_sessions;
        let statements = grown(&load.by_statement, &self.past.by_statement, growth);
        let applications = grown(&load.by_application, &self.past.by_application, growth);
        spike
            .texts
            .retain(|key, _| load.by_statement.contains_key(key));
        for statement in active.at_work().filter_map(|one| one.statement.as_ref()) {
            spike
                .texts
                .entry(statement.key)
                .or_insert_with(|| statement.text.clone());
        }
        if !applications
            .iter()
            .any(|(name, _)| Some(*name) == spike.application.as_ref())
        {
            spike.application = applications.first().map(|(name, _)| (*name).clone());
        }
        let mut culprits = Vec::new();
        for session in active.at_work() {
            let key = session.statement.as_ref().map(|one| one.key);
            let rank = statements
                .iter()
                .position(|(grown, _)| Some(**grown) == key);
            if applications
                .iter()
                .any(|(name, _)| **name == session.application)
            {
                let is_of_another = spike.application.as_ref() != Some(&session.application);
                culprits.push((is_of_another, rank.unwrap_or(MAX_NAMED), &session.id));
            }
        }
        culprits.sort();
        culprits.dedup();
        let statement = |(key, growth): (&StatementId, Growth)| GrownStatement {
            key: key.to_string(),
            statement: spike.texts.get(key).and_then(Option::as_deref),
            growth,
        };
        let evidence = SpikeEvidence {
            mean_active_sessions: rounded(load.sessions),
            usual_active_sessions: rounded(spike.usual_sessions),
            cores: context.target.cores,
            statements: statements.into_iter().map(statement).collect(),
            applications: (applications.into_iter())
                .map(|(application, growth)| GrownApplication {
                    application,
                    growth,
                })
                .collect(),
        };
        Some(Finding {
            summary: summary(&evidence),
            culprits: context.culprits(culprits.into_iter().filter_map(|(.., id)| context.sample.sessions.get(id))),
            evidence: Evidence::of(evidence),
            remedy: "See on the target's activity page when it began and what these statements wait for. Roll back the deploy \
                or pause the job that brought them; an application runs a cancelled statement again. If all grew alike, \
                look at the server's disk and CPU."
                .to_owned(),
            ..context.finding(Kind::LoadSpike, Level::Warning, "")
        })
    }
}

/// The highest mean over a `window`.
fn highest_window(steps: &[f64]) -> f64 {
    let sums = steps
        .windows(STEPS_PER_WINDOW)
        .map(|window| window.iter().sum::<f64>());
    sums.fold(0.0, f64::max) / STEPS_PER_WINDOW as f64
}

fn summary(evidence: &SpikeEvidence<'_>) -> String {
    let applications = evidence
        .applications
        .iter()
        .map(|one| match one.application {
            NO_NAME => "clients with no application name",
            name => name,
        });
    format!(
        "{:.1} sessions are at work{}, against a usual {:.1}{}{}.",
        evidence.mean_active_sessions,
        human::optional(evidence.cores, |cores| format!(
            " on {}",
            human::count(cores, "core")
        )),
        evidence.usual_active_sessions,
        human::optional(evidence.applications.first(), |_| format!(
            "; the growth is from {}",
            human::list(applications, 3)
        )),
        human::optional(evidence.statements.first(), |one| match one.statement {
            Some(text) => format!(
                ", most of all in {}",
                human::shortened(text, GIST_CHARACTERS)
            ),
            None => format!(", most of all in the statement {}", one.key),
        }),
    )
}
