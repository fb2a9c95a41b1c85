use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use serde_json::{from_value, json};

use super::*;
use crate::incident::timeline::{MAX_EVENTS, MAX_POINTS, MAX_SNAPSHOTS, QueueLength, Scope};
use crate::incident::{Change, Point, Snapshot, Waiters, post_mortem};
use crate::report::{Level, Locks, Queue, SessionKey, blocking_tree};
use crate::sample::{Collector, Layer};

fn at(second: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000 + second)
}

/// `root` blocks the first waiter, and that one blocks the rest.
fn locks(root: &str, waiters: usize) -> Locks {
    let ids = || (0..waiters).rev().map(|number| format!("w{number}"));
    let session = |id: String| json!({ "target": "db", "id": id, "state": "waiting" });
    let edge = |id: String| {
        let blocker = if id == "w0" { root } else { "w0" };
        json!({ "waiter": id, "blocker": blocker, "layer": "row", "object": "t", "inferred": false })
    };
    from_value(json!({
        "waits": Vec::from_iter(ids().map(edge)),
        "sessions": Vec::from_iter([root.to_owned()].into_iter().chain(ids()).map(session)),
        "roots": [root], "cycles": [], "unseen_holders": [], "complete": true,
    }))
    .unwrap()
}

fn seen(second: u64, locks: &Locks) -> Observation {
    Observation {
        point: Point {
            up: true,
            waiters: Waiters::none_in([Layer::Row], false),
            queues: vec![QueueLength {
                queue: Queue::Lock(Layer::Row, "t".into()),
                waiters: locks.waits.len() as u32,
                longest_wait_seconds: 1.0,
            }],
            ..Point::unseen(at(second))
        },
        snapshot: Some(Arc::new(Snapshot::new(at(second), locks))),
        monotonic_seconds: second as f64,
        troubles: Vec::new(),
        blind: BTreeSet::new(),
    }
}

fn calm(second: u64) -> Observation {
    seen(second, &Locks::default())
}

fn queue(second: u64, root: &str, waiters: usize) -> Observation {
    let locks = locks(root, waiters);
    let finding = json!({
        "id": "db:row_lock_queue:t", "target": "db", "kind": "row_lock_queue",
        "level": if waiters < 5 { "warning" } else { "critical" },
        "since": "2027-01-15T08:00:00Z", "summary": format!("{waiters} behind {root}"),
        "culprits": [locks.sessions[0]], "evidence": { "waiters": waiters }, "remedy": "", "actions": [],
    });
    let whole = seen(second, &locks);
    let scope = Scope {
        queues: whole
            .point
            .queues
            .iter()
            .map(|one| one.queue.clone())
            .collect(),
        sessions: locks.sessions.iter().map(|one| one.id.clone()).collect(),
    };
    let trouble = Trouble {
        finding: from_value(finding).unwrap(),
        finding_ids: vec!["db:row_lock_queue:t".to_owned()],
        root: Some(SessionKey::from(&locks.sessions[0])),
        objects: ["t".to_owned()].into(),
        occurred: None,
        point: whole.point.counting(&scope, &whole.point.queues),
        scope,
        snapshot: whole.snapshot.clone().unwrap(),
    };
    Observation {
        troubles: vec![trouble],
        ..whole
    }
}

fn outage(second: u64) -> Observation {
    Observation {
        point: Point::unseen(at(second)),
        snapshot: None,
        ..calm(second)
    }
}

/// A tracker, and what a store would hold.
#[derive(Default)]
struct Run {
    tracker: Tracker,
    stored: BTreeMap<String, Recording>,
    writes: usize,
}

impl Run {
    fn of(observations: impl IntoIterator<Item = Observation>) -> Self {
        Self::default().then(observations)
    }

    fn then(mut self, observations: impl IntoIterator<Item = Observation>) -> Self {
        for observation in observations {
            let due = self.tracker.observe(&observation);
            self.store(due);
        }
        self
    }

    fn store(&mut self, recordings: impl IntoIterator<Item = Recording>) {
        for recording in recordings {
            self.writes += 1;
            let id = recording.incident.id().to_owned();
            self.stored.insert(id, recording);
        }
    }

    fn killed_and_restarted(mut self) -> Self {
        self.tracker = Tracker::default();
        for recording in self.stored.clone().into_values().rev() {
            let closed = self.tracker.adopt(recording);
            self.store(closed);
        }
        self
    }

    fn only(&self) -> &Recording {
        assert_eq!(self.stored.len(), 1, "{:#?}", self.stored);
        self.stored.values().next().unwrap()
    }

    fn changes(&self) -> Vec<Change> {
        let events = self.only().timeline.events.iter();
        events.map(|event| event.change).collect()
    }

    fn states(&self) -> Vec<&str> {
        let recordings = self.stored.values();
        recordings.map(|each| each.incident.state()).collect()
    }
}

#[test]
fn it_is_saved_as_it_opens_with_the_minute_before() {
    let run = Run::of((0..199).map(calm)).then([seen(199, &locks("a", 1))]);
    assert_eq!(run.writes, 0);
    let run = run.then([queue(200, "a", 2)]);
    let Recording { incident, timeline } = run.only();
    assert_eq!((incident.opened, incident.closed), (at(200), None));
    assert_eq!(timeline.points.len(), 61);
    assert_eq!(timeline.points[0].at, at(140));
    assert_eq!(timeline.snapshot_at(at(199)).unwrap().locks.waits.len(), 1);
    assert_eq!(timeline.snapshot_at(at(200)).unwrap().locks.waits.len(), 2);
}

#[test]
fn the_worst_is_the_peak_and_a_draining_queue_shifts_no_blame() {
    let run = Run::of([
        queue(0, "a", 1),
        queue(1, "a", 9),
        queue(2, "a", 7),
        queue(3, "next in line", 10),
        calm(4),
    ]);
    let incident = &run.only().incident;
    assert_eq!(incident.worst.summary, "9 behind a");
    assert_eq!(incident.worst.level, Level::Critical);
    assert_eq!((incident.worst_at, incident.closed), (at(1), Some(at(4))));
    assert_eq!(incident.outcome, Some(Outcome::Resolved));
    assert_eq!(
        run.changes(),
        [Change::Opened, Change::Worsened, Change::Cleared]
    );

    let run = run.then([queue(5, "b", 20), queue(6, "b", 20)]);
    assert_eq!(run.only().incident.worst.summary, "20 behind b");
}

#[test]
fn flapping_is_one_incident_and_a_later_return_is_another() {
    let flap = |second| match second % 30 {
        0 => queue(second, "a", 1),
        _ => calm(second),
    };
    let run = Run::of((0..90).map(flap));
    assert_eq!(run.only().incident.episodes, 3);
    assert_eq!(run.only().timeline.points.len(), 62, "the gaps are filled");
    let run = run.then([queue(122, "a", 1)]);
    assert_eq!(run.states(), ["resolved", "open"]);
}

#[test]
fn having_no_data_is_not_recovery() {
    let blind = |collector| Observation {
        blind: [collector].into(),
        ..calm(2)
    };
    let ending = |last| Run::of([queue(0, "a", 1), queue(1, "a", 1), last]);
    for unseen in [outage(2), blind(Collector::RowLocks)] {
        let run = ending(unseen);
        assert_eq!(run.states(), ["lost contact"]);
        assert_eq!(run.only().incident.closed, Some(at(1)));
        assert!(!post_mortem(run.only()).contains("resolved"));

        let run = run.then([calm(199), queue(200, "a", 1)]);
        assert_eq!(run.states(), ["open"]);
        assert_eq!(run.only().incident.episodes, 1);
    }
    assert_eq!(ending(blind(Collector::Statements)).states(), ["resolved"]);
}

#[test]
fn a_restart_resumes_or_closes() {
    let restarted = || Run::of([queue(0, "a", 1)]).killed_and_restarted();
    assert_eq!(restarted().then([calm(9)]).states(), ["lost contact"]);

    // Where waits are timed by us, the finding takes a few polls to show again.
    let resumed = restarted().then([calm(9), queue(10, "a", 1)]);
    assert_eq!(
        resumed.changes(),
        [Change::Opened, Change::LostContact, Change::Resumed]
    );
    assert!(!resumed.only().timeline.points[1].up);

    // It was seen to be gone, or is back with another root.
    for later in [queue(100, "a", 1), queue(10, "b", 1)] {
        assert_eq!(
            restarted().then([calm(9), later]).only().incident.episodes,
            2
        );
    }

    let next_day = restarted().then([queue(86_400, "a", 1)]);
    assert_eq!(next_day.states(), ["lost contact", "open"]);
    let again = next_day.killed_and_restarted();
    let again = again.then([queue(86_401, "a", 1)]);
    assert_eq!(again.states(), ["lost contact", "open"]);
}

#[test]
fn a_target_that_is_removed_and_put_back_resumes() {
    let mut run = Run::of([queue(0, "a", 1)]);
    let closed = run.tracker.stop();
    run.store(closed);
    assert_eq!(run.states(), ["lost contact"]);
    assert!(run.tracker.may_resume(at(60)));

    let mut run = run.then([queue(61, "a", 1)]);
    assert_eq!(run.states(), ["open"]);
    run.tracker.stop();
    assert!(!run.tracker.may_resume(at(1000)));
}

#[test]
fn a_long_incident_keeps_its_lead_in_and_its_peak_within_bounds() {
    let run = Run::of((0..60).map(calm)).then((60..3000).map(|second| match second {
        1234 => queue(second, "a", 40),
        _ if second < 1000 && second % 10 == 9 => calm(second),
        _ => queue(second, "a", 1 + second as usize % 3),
    }));
    let timeline = &run.only().timeline;
    assert_eq!(timeline.points.len(), MAX_POINTS);
    assert_eq!(timeline.snapshots.len(), MAX_SNAPSHOTS);
    assert_eq!(timeline.events.len(), MAX_EVENTS);
    assert_eq!(timeline.points[60].at, at(60));
    let waiters = timeline.points.iter().map(Point::all_waiters);
    assert_eq!(waiters.max(), Some(40));
    assert_eq!(timeline.snapshot_at(at(1234)).unwrap().at, at(1234));

    let writes = run.writes;
    let run = run.then((3000..3600).map(|second| queue(second, "a", 1)));
    assert!((10..=12).contains(&(run.writes - writes)));
}

#[test]
fn a_crowd_is_cut_but_its_chain_stays() {
    let snapshot = Snapshot::new(at(0), &locks("a", 1000));
    assert_eq!(snapshot.locks.sessions.len(), 60);
    assert_eq!(snapshot.sessions_left_out, 941);
    let tree = blocking_tree(&snapshot.locks);
    let middle = &tree[0].branches[0];
    assert_eq!(tree[0].sessions[0].id, "a");
    assert_eq!(middle.sessions[0].id, "w0");
    assert_eq!(middle.branches[0].sessions.len(), 58);
}

#[test]
fn a_clock_that_steps_changes_no_length() {
    for clock in [1000, 4_000_000] {
        let stepped = |observation: Observation| Observation {
            monotonic_seconds: observation.monotonic_seconds + 5001.0 - clock as f64,
            ..observation
        };
        let run = Run::of([
            queue(5000, "a", 1),
            stepped(queue(clock, "a", 2)),
            stepped(calm(clock + 1)),
        ]);
        let incident = &run.only().incident;
        assert_eq!(
            (incident.opened, incident.worst_at, incident.closed),
            (at(5000), at(5001), Some(at(5002)))
        );
    }
    let set_back_meanwhile = Run::of([queue(5000, "a", 1)]).killed_and_restarted();
    let run = set_back_meanwhile.then([queue(10, "a", 2), calm(11)]);
    assert!(run.only().incident.closed > Some(at(5000)));
    assert!(post_mortem(run.only()).contains("2 behind a"));
}

#[test]
fn a_lead_in_leaves_out_what_the_same_sessions_awaited_elsewhere() {
    let mut earlier = locks("a", 3);
    earlier
        .waits
        .iter_mut()
        .for_each(|edge| edge.object = "other".to_owned());
    let run = Run::of([seen(0, &earlier), queue(20, "b", 3)]);
    let snapshots = &run.only().timeline.snapshots;
    assert_eq!(
        (snapshots.len(), &snapshots[0].locks.roots[..]),
        (1, &["b".to_owned()][..])
    );
}

#[test]
fn two_queues_that_come_to_share_a_root_go_on_as_one() {
    let other_id = "db:row_lock_queue:u".to_owned();
    let (mut apart, mut other) = (queue(0, "a", 1), queue(0, "b", 1).troubles.remove(0));
    (other.finding.id, other.finding_ids) = (other_id.clone(), vec![other_id.clone()]);
    apart.troubles.insert(0, other);
    let mut merged = queue(1, "a", 2);
    merged.troubles[0].finding_ids.push(other_id);
    let run = Run::of([apart, merged]);
    for Recording { incident, .. } in run.stored.values() {
        let goes_on = incident.worst.culprits[0].id == "a";
        assert_eq!(
            (incident.closed.is_none(), incident.peak_waiters),
            (goes_on, Some(1 + usize::from(goes_on)))
        );
    }
    assert_eq!(run.stored.len(), 2);
}
