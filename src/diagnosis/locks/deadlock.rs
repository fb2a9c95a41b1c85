//! `deadlock`: the server rolled a transaction back. Recurrences of one shape are one finding.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::deadlock_cause::{Classification, classify};
use crate::diagnosis::{Context, Detector, EVENT_SECONDS, Output, diagnosis};
use crate::human;
use crate::report::{self, Evidence, Finding, Kind, Level, Occurred};
use crate::sample::deadlock_report::Party;
use crate::sample::{DeadlockReport, Layer, Moment, Session, SessionId, SessionState};

diagnosis! {
    kind: Deadlock,
    causes: [GapInsert, LockUpgrade, DuplicateKey, LockOrder, Unknown],
    collectors: [Deadlocks],
    labels: ObjectAndApplication,
    prevention: "Take locks in one order everywhere, and have clients retry a transaction that lost a deadlock.",
    detector: Deadlock::default(),
}

const MAX_SHAPES: usize = 20;

#[derive(Default)]
pub struct Deadlock {
    /// The count and the report's fingerprint at the latest poll that could read them.
    latest: Option<(u64, Option<u64>)>,
    /// By shape; `None` for deadlocks that were only counted.
    events: BTreeMap<Option<u64>, Event>,
}

struct Event {
    latest: Moment,
    /// All that the server counted in the polls that showed this shape.
    deadlocks: u64,
    reports: u64,
    /// How many of them the poll at `latest` learnt of.
    newest: u64,
    account: Option<Account>,
}

struct Account {
    report: Arc<DeadlockReport>,
    classification: Classification,
    parties: Vec<report::Session>,
}

impl Detector for Deadlock {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let (now, deadlocks) = (context.sample.taken, &context.sample.deadlocks);
        self.events
            .retain(|_, event| now.seconds_since(event.latest) < EVENT_SECONDS);
        let report = deadlocks.latest_report.as_ref();
        let fingerprint = report.map(|report| report.fingerprint);
        // What the first poll finds is from before our time.
        if let Some(total) = deadlocks.total
            && let Some((earlier_total, earlier_fingerprint)) =
                self.latest.replace((total, fingerprint))
        {
            let counted = total.saturating_sub(earlier_total);
            let report = report.filter(|_| fingerprint != earlier_fingerprint);
            // A report read just after its count was taken is counted a poll later.
            let is_late_count = report.is_none() && fingerprint.is_some();
            if (counted > 0 && !is_late_count) || report.is_some() {
                let account = report.map(|report| account(context, report));
                self.record(now, counted.max(1), account);
            }
        }
        let mut events: Vec<_> = self.events.iter().collect();
        events.sort_by_key(|(_, event)| std::cmp::Reverse(event.deadlocks));
        for (shape, event) in events {
            out.findings.push(finding(context, *shape, event));
        }
    }
}

impl Deadlock {
    fn record(&mut self, now: Moment, counted: u64, account: Option<Account>) {
        let has_room = self.events.len() < MAX_SHAPES;
        let shape_of = |account: &Account| account.classification.shape;
        let account =
            account.filter(|one| has_room || self.events.contains_key(&Some(shape_of(one))));
        let shape = account.as_ref().map(shape_of);
        let earlier = self.events.get(&shape);
        let (deadlocks, reports) = earlier.map_or((0, 0), |event| (event.deadlocks, event.reports));
        let event = Event {
            latest: now,
            deadlocks: deadlocks.saturating_add(counted),
            reports: reports + u64::from(account.is_some()),
            newest: counted,
            account,
        };
        self.events.insert(shape, event);
    }
}

fn account(context: &Context<'_>, report: &Arc<DeadlockReport>) -> Account {
    // As it was in the deadlock, with the names that only a live session can give.
    let party = |party: &Party| {
        let id = SessionId::Connection(party.connection_id?);
        let live = (context.samples().rev()).find_map(|sample| sample.sessions.get(&id));
        let session = Session {
            user: party.user.as_deref().unwrap_or_default().into(),
            host: party.host.as_deref().unwrap_or_default().into(),
            application: live
                .map(|live| live.application.clone())
                .unwrap_or_default(),
            database: live.map(|live| live.database.clone()).unwrap_or_default(),
            statement: party.statement.clone(),
            ..Session::new(id, SessionState::Waiting)
        };
        Some(report::Session {
            transaction_seconds: party.active_seconds.map(|seconds| seconds as f64),
            ..report::Session::new(context.target, &session, None)
        })
    };
    Account {
        report: Arc::clone(report),
        classification: classify(report),
        parties: report.parties.iter().filter_map(party).collect(),
    }
}

#[derive(serde::Serialize)]
struct CountEvidence {
    deadlocks: u64,
}

#[derive(serde::Serialize)]
struct ReportEvidence<'a> {
    layer: Layer,
    deadlocks: u64,
    reports_of_this_shape: u64,
    explanation: &'a str,
    alternative_cause: Option<Cause>,
    victim: Option<String>,
    transactions: Vec<PartyEvidence>,
}

fn finding(context: &Context<'_>, shape: Option<u64>, event: &Event) -> Finding {
    let key = human::optional(shape, |shape| format!("{shape:016x}"));
    let mut blank = context.finding(Kind::Deadlock, Level::Warning, &key);
    let victim = event
        .account
        .as_ref()
        .and_then(|account| Some(account.report.victim()?.connection_id?.to_string()));
    blank.involvement.occurred = (event.latest == context.sample.taken).then(|| Occurred {
        count: event.newest,
        victim: victim.clone(),
    });
    let count = human::count(event.deadlocks, "deadlock");
    let when = when(event.deadlocks, event.latest);
    let Some(account) = &event.account else {
        let place = context.advisor().deadlock_details();
        return Finding {
            summary: format!("The server broke {count}{when}."),
            evidence: Evidence::of(CountEvidence {
                deadlocks: event.deadlocks,
            }),
            remedy: format!(
                "{place}. Take locks in one order everywhere, and retry a transaction that is rolled back."
            ),
            ..blank
        };
    };
    let (report, parties) = (&account.report, &account.parties);
    let classification = &account.classification;
    let (cause, remedy) = (classification.cause, remedy(classification.cause));
    let alternative = (classification.alternative).map(|cause| (cause, self::remedy(cause)));
    Finding {
        cause: Some(cause.name()),
        summary: format!(
            "The server broke {count}{}{when} between sessions {}.",
            human::optional(classification.table.as_ref(), |table| format!(
                " on {table}"
            )),
            human::list(
                parties
                    .iter()
                    .map(|party| format!("{} ({})", party.id, party.who())),
                4
            ),
        ),
        object: classification.table.clone(),
        culprits: parties.clone(),
        evidence: Evidence::of(ReportEvidence {
            layer: Layer::Row,
            deadlocks: event.deadlocks,
            reports_of_this_shape: event.reports,
            explanation: &classification.explanation,
            alternative_cause: classification.alternative,
            victim,
            transactions: report.parties.iter().map(locks_of).collect(),
        }),
        remedy: match alternative {
            Some((cause, other)) => format!(
                "{} {remedy} The same locks can mean {cause}: {other}",
                classification.explanation
            ),
            None => format!("{} {remedy}", classification.explanation),
        },
        ..blank
    }
}

/// By the clock, so that it is still true when it is read later.
pub(super) fn when(count: u64, latest: Moment) -> String {
    let which = if count > 1 { ", the latest" } else { "" };
    format!("{which} at {} UTC", human::clock(latest.wall))
}

#[derive(serde::Serialize)]
struct PartyEvidence {
    id: Option<String>,
    holds: Vec<String>,
    waits_for: Option<String>,
}

fn locks_of(party: &Party) -> PartyEvidence {
    PartyEvidence {
        id: party.connection_id.map(|id| id.to_string()),
        holds: party.holds.iter().map(ToString::to_string).collect(),
        waits_for: party.waits_for.as_ref().map(ToString::to_string),
    }
}

fn remedy(cause: Cause) -> &'static str {
    match cause {
        Cause::GapInsert => {
            "Use one INSERT ... ON DUPLICATE KEY UPDATE or INSERT IGNORE, or check for the key without a lock; a shared lock still deadlocks."
        }
        Cause::LockUpgrade => {
            "Update the parent row before inserting its children, or lock it FOR UPDATE first."
        }
        Cause::DuplicateKey => "Use INSERT ... ON DUPLICATE KEY UPDATE, and retry.",
        Cause::LockOrder => "Change rows in one order everywhere, such as by primary key.",
        Cause::Unknown => "Compare the locks in the evidence, keep transactions short, and retry.",
    }
}
