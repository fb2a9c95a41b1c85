//! Listing and pruning incidents, and reading those of earlier versions.

use std::time::{Duration, SystemTime};

use dbtriage::incident::{Filter, Outcome, Recording};
use dbtriage::report::Kind;
use dbtriage::store::Store;
use serde_json::Value;
use sqlx::Connection;

use crate::harness::{Config, Daemon, Folder, Port, ensure, eventually, recording};
use crate::store::{number, store_in};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

fn left_open(mut recording: Recording) -> Recording {
    (recording.incident.closed, recording.incident.outcome) = (None, None);
    recording
}

/// Follows every page.
async fn listed(store: &Store, mut filter: Filter) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let page = store.incidents(&filter).await.unwrap();
        assert!(page.incidents.len() <= filter.page_size().into());
        ids.extend(page.incidents.iter().map(|each| each.id().to_owned()));
        match page.next {
            None => return ids,
            next => filter.before = next,
        }
    }
}

#[tokio::test]
async fn pages_hold_what_the_filter_means_once_each() {
    let folder = Folder::new("incidents");
    let store = store_in(&folder);
    let start = SystemTime::now() - DAY;
    let mut all: Vec<Recording> = (0..60_u32)
        .map(|n| {
            let target = ["a", "b'%"][n as usize % 2];
            let kind = ["deadlock", "wide_lock", "row_lock_queue"][n as usize % 3];
            let length = if n == 5 { 99 * MINUTE } else { MINUTE };
            // Four in each second.
            let made = recording(target, kind, start + n / 4 * MINUTE, length);
            if n % 7 == 0 { left_open(made) } else { made }
        })
        .collect();
    store.save_recordings(all.clone()).await.unwrap();
    all.sort_by(|left, right| right.incident.id().cmp(left.incident.id()));

    for choices in 0..32 {
        let chosen = |bit: u32| choices >> bit & 1 == 1;
        let filter = Filter {
            target: chosen(0).then(|| "b'%".to_owned()),
            kind: chosen(1).then_some(Kind::RowLockQueue),
            since: chosen(2).then(|| start + 6 * MINUTE),
            until: chosen(3).then(|| start + 11 * MINUTE),
            open: chosen(4),
            before: None,
            limit: Some(7),
        };
        let expected: Vec<&str> = (all.iter().map(|each| &each.incident))
            .filter(|each| (filter.target.as_ref()).is_none_or(|name| *name == each.worst.target))
            .filter(|each| filter.kind.is_none_or(|kind| kind == each.worst.kind))
            .filter(|each| filter.since.is_none_or(|since| each.last_seen >= since))
            .filter(|each| filter.until.is_none_or(|until| each.opened <= until))
            .filter(|each| !filter.open || each.closed.is_none())
            .map(|each| each.id())
            .collect();
        assert!(!expected.is_empty(), "{filter:?}");
        assert_eq!(listed(&store, filter.clone()).await, expected, "{filter:?}");
    }
}

#[tokio::test]
async fn a_daemon_prunes_by_its_retention() {
    let folder = Folder::new("incidents");
    let store = store_in(&folder);
    let [expired, kept] =
        [3, 1].map(|days| recording("db", "deadlock", SystemTime::now() - days * DAY, MINUTE));
    let both = vec![expired, kept.clone()];
    store.save_recordings(both).await.unwrap();
    let config = Config::quick()
        .set("state_dir", folder.join("state").to_str())
        .set("retention", "2d")
        .target("other", &format!("mysql://m@127.0.0.1:{}", Port::free()));
    let _daemon = Daemon::start(&config).await;
    let deadlocks = Filter {
        kind: Some(Kind::Deadlock),
        ..Filter::default()
    };
    eventually("the older to go", async || {
        let ids = listed(&store, deadlocks.clone()).await;
        ensure(ids == [kept.incident.id()], ids)
    })
    .await;
}

#[tokio::test]
async fn the_oldest_go_by_age_and_by_size() {
    const CAP: u64 = 2 << 20;
    let folder = Folder::new("incidents");
    let store = store_in(&folder).with_size_cap(CAP);
    let now = SystemTime::now();
    let expired = recording("db", "deadlock", now - 31 * DAY, MINUTE);
    let lasting = recording("db", "wide_lock", now - 31 * DAY, 2 * DAY);
    let both = vec![expired, lasting.clone()];
    store.save_recordings(both).await.unwrap();
    store.tidy(now).await.unwrap();
    let ids = listed(&store, Filter::default()).await;
    assert_eq!(ids, [lasting.incident.id()]);

    // Older than all the rest, and of another target.
    let quiet = recording("quiet", "deadlock", now - 2 * DAY, MINUTE);
    store.save_recordings(vec![quiet.clone()]).await.unwrap();
    let mut saved = Vec::new();
    for n in 0..30 {
        let mut batch = Vec::new();
        for m in 0..10 {
            let mut large = recording("db", "deadlock", now - DAY + (10 * n + m) * MINUTE, MINUTE);
            large.incident.worst.summary = "x".repeat(10_000);
            saved.insert(0, large.incident.id().to_owned());
            batch.push(large);
        }
        store.save_recordings(batch).await.unwrap();
        store.tidy(now).await.unwrap();
    }
    let mut kept = listed(&store, Filter::default()).await;
    assert_eq!(kept.pop().unwrap(), quiet.incident.id());
    assert!((100..200).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept, saved[..kept.len()]);
    let timelines = number(&store, "SELECT count(*) FROM timelines").await;
    assert_eq!(timelines.unwrap(), kept.len() as i64 + 1);
    store.close().await;
    assert!(std::fs::metadata(store.path().unwrap()).unwrap().len() <= CAP);
}

#[tokio::test]
async fn what_no_daemon_watches_any_more_is_closed() {
    let folder = Folder::new("incidents");
    let store = store_in(&folder);
    let now = SystemTime::now();
    let open = |target, opened| left_open(recording(target, "deadlock", opened, MINUTE));
    let removed = open("removed", now - DAY);
    let (superseded, live) = (open("db", now - 3 * MINUTE), open("db", now - MINUTE));
    let tracked = open("tracked", now - DAY);
    let all = vec![
        tracked.clone(),
        removed.clone(),
        superseded.clone(),
        live.clone(),
    ];
    store.save_recordings(all).await.unwrap();

    let since = now - 5 * MINUTE;
    store
        .close_abandoned_incidents(since, [tracked.incident.id().to_owned()].into())
        .await
        .unwrap();
    let stored = async |made: &Recording| store.recording(made.incident.id()).await.unwrap();
    for mut made in [removed, superseded] {
        made.incident.closed = Some(made.incident.last_seen);
        made.incident.outcome = Some(Outcome::LostContact);
        assert_eq!(stored(&made).await, Some(made));
    }
    assert_eq!(stored(&live).await, Some(live));
    assert_eq!(stored(&tracked).await, Some(tracked));
}

/// Later versions may add fields, but must read back every value that was stored.
fn assert_keeps(read: &Value, stored: &Value) {
    match stored {
        Value::Object(fields) => {
            for (name, field) in fields {
                assert_keeps(&read[name], field);
            }
        }
        Value::Array(items) => {
            assert_eq!(read.as_array().map(Vec::len), Some(items.len()), "{stored}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(&read[index], item);
            }
        }
        _ => assert_eq!(read, stored),
    }
}

/// Each fixture was written by the daemon of its format, as it watched incidents on real servers.
#[tokio::test]
async fn every_released_format_opens_whole() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store");
    for fixture in std::fs::read_dir(fixtures).unwrap() {
        let folder = Folder::new("incidents");
        let store = store_in(&folder);
        let path = store.path().unwrap();
        std::fs::create_dir(path.parent().unwrap()).unwrap();
        std::fs::copy(fixture.unwrap().path(), path).unwrap();
        let url = format!("sqlite:{}", path.display());
        let mut raw = sqlx::SqliteConnection::connect(&url).await.unwrap();
        let mut records = async |sql: &'static str| {
            let rows: Vec<(String, String)> =
                sqlx::query_as(sql).fetch_all(&mut raw).await.unwrap();
            assert!(!rows.is_empty(), "{sql}");
            let parse = |(key, text): (String, String)| (key, text.parse::<Value>().unwrap());
            rows.into_iter().map(parse).collect::<Vec<_>>()
        };
        let incidents = records("SELECT id, record FROM incidents").await;
        let timelines = records("SELECT incident, record FROM timelines").await;
        let baselines = records("SELECT statement, record FROM baselines").await;
        raw.close().await.unwrap();

        // A write brings the file up to date, as the daemon's first one does.
        store.save_recordings(Vec::new()).await.unwrap();
        let all = listed(&store, Filter::default()).await;
        assert_eq!(all.len(), incidents.len());
        let read = async |id| serde_json::json!(store.recording(id).await.unwrap().unwrap());
        let config = Config::defaults().set("state_dir", path.parent().unwrap().to_str());
        for (id, stored) in &incidents {
            assert_keeps(&read(id).await, stored);
            let printed = config.run(&["incidents", id]).await;
            assert!(printed.stdout.contains("## Timeline"), "{printed:#?}");
        }
        for (id, stored) in &timelines {
            assert_keeps(&read(id).await["timeline"], stored);
        }
        let loaded = store.baselines("db").await.unwrap();
        for (statement, stored) in &baselines {
            let same = loaded.iter().find(|(id, _)| id.to_string() == *statement);
            // By way of text, since `json!` would widen an `f32` and add digits.
            let text = serde_json::to_string(&same.unwrap().1).unwrap();
            assert_keeps(&text.parse().unwrap(), stored);
        }
    }
}
