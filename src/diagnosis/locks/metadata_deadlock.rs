//! `metadata_deadlock`: deadlock errors that no row lock accounts for. The cycle itself lasts about 0.1 ms
//! and leaves no report, so the counters are all there is to go by.

use std::collections::BTreeSet;

use crate::diagnosis::{Context, Detector, EVENT_SECONDS, Output, diagnosis};

use crate::report::{self, Blame, Evidence, Finding, Involvement, Kind, Level, Occurred};
use crate::sample::{DeadlockErrors, Layer, LockMode, Moment, Sample, Session, Wait, WitnessRole};

diagnosis! {
    kind: MetadataDeadlock,
    collectors: [MetadataDeadlocks],
    metrics: {
        METADATA_DEADLOCKS: Counter "metadata_deadlocks_total" []
            "Transactions probably rolled back by metadata deadlocks since watching began.";
    },
    labels: ObjectAndApplication,
    prevention: "Drop foreign keys before their table, one to a statement, while no transaction is open on the \
        parents.",
    detector: MetadataDeadlock::default(),
}

/// The server raises the error twice for each victim. A lone one is a retry that no client saw.
const ERRORS_PER_VICTIM: i128 = 2;

#[derive(Default)]
pub struct MetadataDeadlock {
    counter: VictimCounter,
    victims_total: u64,
    event: Option<Event>,
}

struct Event {
    latest: Moment,
    victims: u64,
    object: Option<String>,
    ddl: Vec<report::Session>,
    seen_victims: Vec<report::Session>,
}

/// Turns two counters, which are read moments apart, into victims without ever inventing one.
#[derive(Default)]
struct VictimCounter {
    latest: Option<DeadlockErrors>,
    /// The most unexplained errors seen so far. A reading can be too low, so only a new peak means anything.
    peak: i128,
    /// How far too low the first reading may have been; it is not known until the second.
    doubt: Doubt,
}

#[derive(Clone, Copy)]
enum Doubt {
    FirstReading { running_sessions: i128 },
    AtMost(i128),
}

impl Default for Doubt {
    fn default() -> Self {
        Self::AtMost(0)
    }
}

impl VictimCounter {
    fn new_victims(&mut self, errors: DeadlockErrors, running: usize) -> u64 {
        let comparable = |earlier: &DeadlockErrors| {
            errors.raised_total >= earlier.raised_total
                && errors.explained_total >= earlier.explained_total
        };
        let Some(earlier) = self.latest.replace(errors).filter(comparable) else {
            let has_explained = errors.explained_total > 0;
            let running_sessions = if has_explained { running as i128 } else { 0 };
            self.peak = errors.unexplained();
            self.doubt = Doubt::FirstReading { running_sessions };
            return 0;
        };
        let newly_explained = i128::from(errors.explained_total - earlier.explained_total);
        let doubt = match self.doubt {
            // Row deadlocks between its two counts, and victims that were counted but were still rolling back.
            Doubt::FirstReading { running_sessions } => newly_explained + running_sessions,
            Doubt::AtMost(doubt) => doubt,
        };
        let rise = (errors.unexplained() - self.peak).max(0);
        self.peak += rise;
        let is_at_rest = newly_explained == 0 && errors.raised_total == earlier.raised_total;
        self.doubt = Doubt::AtMost(if is_at_rest { 0 } else { (doubt - rise).max(0) });
        u64::try_from((rise - doubt) / ERRORS_PER_VICTIM).unwrap_or(0)
    }
}

impl Detector for MetadataDeadlock {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let now = context.sample.taken;
        let mut occurred = None;
        self.event
            .take_if(|event| now.seconds_since(event.latest) >= EVENT_SECONDS);
        if let Some(errors) = context.sample.deadlocks.errors {
            let running = (context.sample.clients()).filter(|session| session.state.is_running());
            let victims = self.counter.new_victims(errors, running.count());
            if victims > 0 {
                occurred = Some(Occurred {
                    count: victims,
                    victim: None,
                });
                self.victims_total = self.victims_total.saturating_add(victims);
                let earlier = self.event.as_ref().map_or(0, |event| event.victims);
                self.event = Some(event(context, victims.saturating_add(earlier)));
            }
            out.add(&METADATA_DEADLOCKS, &[], self.victims_total);
        }
        out.findings
            .extend(self.event.as_ref().map(|event| Finding {
                involvement: Involvement {
                    occurred,
                    ..Involvement::default()
                },
                ..finding(context, event)
            }));
    }
}

/// DDL that waited for a table, now or a poll ago.
fn waiting_ddl(sample: &Sample) -> impl Iterator<Item = (&Wait, &Session)> {
    let exclusive = sample.waits.iter().filter(|wait| {
        wait.layer == Layer::Metadata && wait.mode.is_some_and(LockMode::is_exclusive)
    });
    exclusive.filter_map(|wait| Some((wait, sample.sessions.get(&wait.waiter)?)))
}

fn event(context: &Context<'_>, victims: u64) -> Event {
    let waiting = Vec::from_iter(context.samples().flat_map(waiting_ddl));
    let witnesses = |role| {
        let all = context.sample.deadlocks.witnesses.iter();
        all.filter_map(move |witness| (witness.role == role).then_some(&witness.session))
    };
    let mut seen = BTreeSet::new();
    let ddl = waiting
        .iter()
        .map(|(_, session)| *session)
        .chain(witnesses(WitnessRole::SchemaChange))
        .filter(|session| seen.insert(&session.id));
    Event {
        latest: context.sample.taken,
        victims,
        object: waiting.first().map(|(wait, _)| wait.object.clone()),
        ddl: context.culprits(ddl),
        seen_victims: context.culprits(witnesses(WitnessRole::Victim)),
    }
}

#[derive(serde::Serialize)]
struct VictimsEvidence<'a> {
    layer: Layer,
    victims_at_most: u64,
    recent_victims: &'a [report::Session],
    #[serde(flatten)]
    blame: Blame,
    caveat: &'a str,
}

fn finding(context: &Context<'_>, event: &Event) -> Finding {
    let suspect =
        (event.ddl.first()).map(|ddl| format!(", probably with the DDL in {}", ddl.title()));
    Finding {
        summary: format!(
            "Up to {} rolled back by a metadata deadlock{}{}.",
            if event.victims == 1 { "1 transaction was".to_owned() } else { format!("{} transactions were", event.victims) },
            suspect.unwrap_or_default(),
            super::deadlock::when(event.victims, event.latest),
        ),
        object: event.object.clone(),
        culprits: event.ddl.iter().chain(&event.seen_victims).cloned().collect(),
        evidence: Evidence::of(VictimsEvidence {
            layer: Layer::Metadata,
            victims_at_most: event.victims,
            recent_victims: &event.seen_victims,
            blame: Blame::new(None, true),
            caveat: "Counted from errors 1213 that InnoDB did not cause. A stored program that uses SIGNAL or RESIGNAL to raise 1213 \
                       looks the same, and the recent victims may include InnoDB's.",
        }),
        remedy: "Retry the transactions; they were rolled back whole. Run DDL with a short lock_wait_timeout. Before dropping a table, \
                 drop its foreign keys, one in each statement, at a time when no transaction is open on the parents."
            .to_owned(),
        ..context.finding(Kind::MetadataDeadlock, Level::Warning, "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn victims(running_sessions: usize, readings: &[(u64, u64)]) -> u64 {
        let mut counter = VictimCounter::default();
        let reading = |&(raised_total, explained_total): &(u64, u64)| {
            counter.new_victims(
                DeadlockErrors {
                    raised_total,
                    explained_total,
                },
                running_sessions,
            )
        };
        readings.iter().map(reading).sum()
    }

    #[test]
    fn a_storm_of_row_deadlocks_has_no_victims_even_if_it_began_before_us() {
        assert_eq!(
            victims(
                4,
                &[
                    (988, 1000),
                    (1297, 1300),
                    (1590, 1600),
                    (1700, 1700),
                    (1700, 1700)
                ]
            ),
            0
        );
    }

    #[test]
    fn a_victim_counts_once_and_retries_and_resets_do_not() {
        assert_eq!(victims(3, &[(0, 0), (2, 0), (2, 0)]), 1);
        assert_eq!(victims(0, &[(7, 5), (7, 5), (8, 5), (9, 5)]), 0);
        assert_eq!(victims(0, &[(50, 50), (0, 50), (0, 50), (4, 50)]), 2);
        assert_eq!(victims(4, &[(10, 10), (10, 10), (305, 310), (602, 600)]), 1);
    }
}
