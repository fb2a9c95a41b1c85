//! An incident as a Markdown document. It is made to be kept, so it holds no statement to run.

use std::time::SystemTime;

use super::markdown::{block, table, text};
use super::{Event, Incident, Outcome, Point, Recording, Timeline, seconds_between};
use crate::human::utc;
use crate::report::{Blame, Finding, Session, tree_text};
use crate::{diagnosis, human};

/// The rows of polls in the timeline's table, besides its events.
const MAX_POLL_ROWS: usize = 15;

pub fn post_mortem(recording: &Recording) -> String {
    let Recording { incident, timeline } = recording;
    let worst = &incident.worst;
    let sections = match incident.occurrences {
        Some(_) => [
            ("Impact", vec![text(&worst.summary)]),
            ("Timeline", occurrences(timeline)),
            ("Blocking tree", Vec::new()),
            (
                "Cause",
                classified(worst)
                    .into_iter()
                    .chain(evidence(worst))
                    .collect(),
            ),
            ("Prevention", advice(worst)),
        ],
        None => [
            ("Impact", impact(incident, timeline)),
            ("Timeline", course(incident, timeline)),
            ("Blocking tree", tree(incident, timeline)),
            ("Cause", cause(worst)),
            ("Prevention", advice(worst)),
        ],
    };
    let mut blocks = head(incident);
    for (title, section) in sections
        .into_iter()
        .filter(|(_, section)| !section.is_empty())
    {
        blocks.push(format!("## {title}"));
        blocks.extend(section);
    }
    blocks.join("\n\n") + "\n"
}

fn head(incident: &Incident) -> Vec<String> {
    let worst = &incident.worst;
    let last_seen = utc(incident.last_seen);
    let outcome = match incident.outcome {
        _ if incident.occurrences.is_some() => {
            format!("the server broke the latest at {last_seen} UTC")
        }
        None => format!("still open when last seen, at {last_seen} UTC"),
        Some(Outcome::LostContact) => {
            format!("lost contact after {last_seen} UTC; how and when it ended is not known")
        }
        Some(Outcome::Resolved) => {
            let closed = incident.closed.unwrap_or(incident.last_seen);
            format!("resolved at {} UTC", utc(closed))
        }
    };
    let facts = [
        ("Incident", Some(incident.id().to_owned())),
        ("Object", worst.object.clone()),
        ("All objects", incident.all_objects()),
        ("Symptom of", worst.symptom_of.clone()),
        ("Level", Some(worst.level.to_string())),
        ("Opened", Some(format!("{} UTC", utc(incident.opened)))),
        ("Outcome", Some(outcome)),
    ];
    let facts = (facts.into_iter())
        .filter_map(|(name, value)| Some(format!("- **{name}:** {}", text(&value?))));
    vec![
        format!("# {} on {}", worst.kind, text(&worst.target)),
        facts.collect::<Vec<_>>().join("\n"),
    ]
}

fn impact(incident: &Incident, timeline: &Timeline) -> Vec<String> {
    let during = || (timeline.points.iter()).filter(|point| point.at >= incident.opened);
    let min = match incident.outcome {
        Some(Outcome::Resolved) => "",
        _ => "at least ",
    };
    let longest_wait_seconds = during().map(|point| point.longest_wait_seconds);
    let facts = [
        Some(format!(
            "It was open for {min}{}.",
            human::duration(incident.seconds())
        )),
        (incident.episodes > 1).then(|| {
            let returns = human::count(incident.episodes - 1, "time");
            format!("It cleared and came back {returns}.")
        }),
        incident.peak_waiters.filter(|peak| *peak > 0).map(|peak| {
            format!(
                "Up to {} waited at once; the longest recorded wait was {}.",
                human::count(peak, "session"),
                human::duration(longest_wait_seconds.fold(0.0, f64::max)),
            )
        }),
        (during().filter_map(|point| point.connections_used).max())
            .map(|used| format!("Connections in use on the target reached {used}.")),
    ];
    let facts = facts.into_iter().flatten().map(|fact| format!("- {fact}"));
    vec![
        format!("**At its worst:** {}", text(&incident.worst.summary)),
        facts.collect::<Vec<_>>().join("\n"),
    ]
}

fn course(incident: &Incident, timeline: &Timeline) -> Vec<String> {
    let mut notes: Vec<(SystemTime, String)> = (timeline.events.iter())
        .map(|event| {
            let change = human::capitalized(&event.change.to_string());
            let summary = event.summary.as_deref().unwrap_or_default();
            (event.at, format!("{change}. {summary}").trim().to_owned())
        })
        .collect();
    let worst = (incident.worst_at, "At its worst.".to_owned());
    let polls = turning_points(&timeline.points).map(|point| (point.at, String::new()));
    for note in [worst].into_iter().chain(polls) {
        if notes.iter().all(|(at, _)| *at != note.0) {
            notes.push(note);
        }
    }
    notes.sort_by_key(|(at, _)| *at);
    let rows = notes.into_iter().map(|(at, note)| {
        let point = timeline.points.iter().find(|point| point.at == at);
        let waiters = point.and_then(|point| point.waiters.total());
        let seconds = seconds_between(incident.opened, at);
        let sign = if seconds < 0.0 { '-' } else { '+' };
        [
            utc(at),
            format!("{sign}{}", human::duration(seconds.abs())),
            waiters.map_or_else(String::new, |waiters| waiters.to_string()),
            note,
        ]
    });
    let mut blocks = vec![table(["UTC", "From opening", "Waiting", "Event"], rows)];
    blocks.extend(left_out(timeline));
    blocks
}

fn left_out(timeline: &Timeline) -> Option<String> {
    let events = human::count(timeline.events_left_out, "event");
    (timeline.events_left_out > 0).then(|| format!("Left out from the middle: {events}."))
}

fn occurrences(timeline: &Timeline) -> Vec<String> {
    let told = |event: &Event| {
        let mut blocks = vec![format!("### {} UTC", utc(event.at))];
        for party in &event.parties {
            blocks.push(format!(
                "Session {} ({}) {}.",
                text(&party.id),
                text(&party.who()),
                event.fate(party)
            ));
            blocks.extend(
                party
                    .statement
                    .iter()
                    .map(|statement| block("sql", statement)),
            );
        }
        if event.parties.is_empty() {
            blocks.push("The server counted it, but does not show its parties.".to_owned());
        }
        blocks
    };
    timeline
        .events
        .iter()
        .flat_map(told)
        .chain(left_out(timeline))
        .collect()
}

/// The first poll, and some of those at which the number of waiters changed.
fn turning_points(points: &[Point]) -> impl Iterator<Item = &Point> {
    let mut turns: Vec<&Point> = points.iter().filter(|point| point.up).collect();
    turns.dedup_by_key(|point| point.all_waiters());
    let step = turns.len().div_ceil(MAX_POLL_ROWS).max(1);
    turns.into_iter().step_by(step)
}

fn tree(incident: &Incident, timeline: &Timeline) -> Vec<String> {
    let snapshot = timeline.snapshot_at(incident.worst_at);
    let Some(snapshot) = snapshot.filter(|snapshot| !snapshot.is_empty()) else {
        return Vec::new();
    };
    let lines = tree_text::lines(&snapshot.locks, tree_text::Palette::default());
    let mut blocks = vec![
        format!("At {} UTC:", utc(snapshot.at)),
        block("text", &lines.join("\n")),
    ];
    if snapshot.sessions_left_out > 0 {
        let sessions = human::count(snapshot.sessions_left_out, "more session");
        blocks.push(format!("Not recorded: {sessions} in this tree."));
    }
    if !snapshot.locks.complete {
        blocks.push("Some locks could not be seen, so waits may be missing.".to_owned());
    }
    blocks
}

fn classified(worst: &Finding) -> Option<String> {
    (worst.cause.as_ref()).map(|cause| format!("Classified as `{}`.", cause.0))
}

fn evidence(worst: &Finding) -> [String; 2] {
    [
        "The evidence:".to_owned(),
        block("json", &format!("{:#}", worst.evidence.as_json())),
    ]
}

fn cause(worst: &Finding) -> Vec<String> {
    let mut blocks = Vec::from_iter(classified(worst));
    match worst.culprits.first() {
        None => blocks.push("No session is named as the culprit.".to_owned()),
        Some(first) => {
            let blame: Blame = worst.evidence.read().unwrap_or_default();
            let is_guess = blame.inferred == Some(true);
            let doubt = if is_guess { "probably " } else { "" };
            blocks.push(format!(
                "The culprit was {doubt}{}. Servers reuse session ids, so end no session on the strength of this page.",
                text(&first.introduced())
            ));
            let heads = ["Id", "Application", "User", "Host", "Database", "State"];
            blocks.push(table(heads, worst.culprits.iter().map(culprit_row)));
            blocks.extend(statements(first));
        }
    }
    blocks.extend(evidence(worst));
    blocks
}

fn culprit_row(session: &Session) -> [String; 6] {
    let cell = |value: Option<&str>| value.unwrap_or_default().to_owned();
    [
        session.id.to_string(),
        cell(session.application.as_deref()),
        cell(session.user.as_deref()),
        cell(session.host.as_deref()),
        cell(session.database.as_deref()),
        session.condition(),
    ]
}

fn statements(session: &Session) -> impl Iterator<Item = String> {
    let latest = if session.state.is_running() {
        "It was running:"
    } else {
        "It had last run:"
    };

    [
        ("It took the lock with:", session.earlier_lock_statement()),
        (latest, session.statement.as_ref()),
    ]
    .into_iter()
    .filter_map(|(label, statement)| Some([label.to_owned(), block("sql", statement?)]))
    .flatten()
}

fn advice(worst: &Finding) -> Vec<String> {
    vec![
        format!("**The advice at the time:** {}", text(&worst.remedy)),
        format!(
            "**From now on:** {}",
            diagnosis::of_kind(worst.kind).prevention
        ),
    ]
}
