//! The history of sessions, fed with days of made-up polls.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dbtriage::activity::{Activity, History, Request};
use dbtriage::config::{Settings, Target};
use dbtriage::report::{ActiveSession, ActiveSessions, KeyedStatement, SessionClass};
use dbtriage::sample::{SessionId, StatementId};
use dbtriage::sql_text::TextPolicy;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// From a midnight.
fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(20_000 * DAY + seconds)
}

fn key(text: &str) -> StatementId {
    StatementId::of("shop", text)
}

fn session(text: &str, wait: &str, application: &str) -> ActiveSession {
    ActiveSession {
        id: SessionId::Connection(1),
        class: SessionClass::Client,
        is_stuck: false,
        statement: Some(Arc::new(KeyedStatement {
            key: key(text),
            text: Some(text.to_owned()),
        })),
        wait: wait.into(),
        application: application.into(),
        user: "app".into(),
        database: "shop".into(),
        host: "10.0.0.1".into(),
        root_blocker: None,
    }
}

struct Stage {
    folder: tempfile::TempDir,
    history: Arc<History>,
}

impl Stage {
    fn new(settings: Settings) -> Self {
        Self::over(tempfile::tempdir().unwrap(), settings)
    }

    fn over(folder: tempfile::TempDir, settings: Settings) -> Self {
        let state_dir = Some(folder.path().to_owned());
        let history = Arc::new(History::new(&Arc::new(Settings {
            state_dir,
            ..settings
        })));
        Self { folder, history }
    }

    /// Polls from `since` to `until`, and keeps the file as the daemon would, though once an hour.
    async fn play(
        &self,
        name: &str,
        (since, until): (u64, u64),
        interval: u64,
        sessions: impl Fn(u64) -> Vec<ActiveSession>,
    ) {
        let settings = Arc::new(Settings {
            interval: Duration::from_secs(interval),
            ..Settings::default()
        });
        let target = Target {
            name: name.into(),
            ..Target::from_url("postgres://db", &settings).unwrap()
        };
        for second in (since..until).step_by(interval as usize) {
            let active = ActiveSessions {
                sessions: sessions(second),
                ..Default::default()
            };
            self.history.add_poll(&target, at(second), &active);
            let next = second + interval;
            if next % HOUR < interval || next >= until {
                self.history.save(None).await.unwrap();
                while !self.history.compact(at(next)).await.unwrap() {}
                self.history.expire(at(next)).await.unwrap();
                self.history.keep_within_cap().await.unwrap();
            }
        }
    }

    async fn ask(&self, name: &str, query: &str, (since, until): (u64, u64), now: u64) -> Activity {
        let request = Request::from_query(query)
            .unwrap()
            .between(at(since), at(until));
        self.history.answer(name, &request, at(now)).await.unwrap()
    }
}

fn groups(activity: &Activity) -> Vec<(&str, f64)> {
    activity
        .groups
        .iter()
        .map(|group| (group.label(), group.session_seconds))
        .collect()
}

#[tokio::test]
async fn any_span_adds_up_whichever_roll_ups_answer_for_it() {
    let stage = Stage::new(Settings::default());
    let now = 3 * DAY + 1000;
    let pair = |_| {
        vec![
            session("a", "io", "web"),
            session("a", "io", "web"),
            session("b", "running", "jobs"),
        ]
    };
    stage.play("db", (0, now), 20, pair).await;
    for span in [
        (0, now),
        (120, 2 * DAY + 60),
        (DAY + 60, DAY + 180),
        (2 * DAY + HOUR + 20, now - 20),
        (now - 40, now),
    ] {
        let seconds = (span.1 - span.0) as f64;
        let all = stage.ask("db", "", span, now).await;
        assert_eq!(
            (all.observed_seconds, all.mean_active_sessions),
            (seconds, Some(3.0)),
            "{span:?}"
        );
        assert_eq!(groups(&all), [("a", 2.0 * seconds), ("b", seconds)]);
        assert!(
            all.series
                .iter()
                .all(|point| point.mean_active_sessions == Some(3.0)),
            "{span:?}"
        );
        assert_eq!(
            all.series
                .iter()
                .map(|point| point.observed_seconds)
                .sum::<f64>(),
            seconds
        );
        assert_eq!(
            groups(&stage.ask("db", "wait=io", span, now).await),
            [("a", 2.0 * seconds)]
        );
    }
    // Seconds are kept for a day, so an older span grows to whole minutes.
    let old = stage
        .ask("db", "compare=previous", (DAY + 70, DAY + 110), now)
        .await;
    assert_eq!(
        (old.since, old.until, old.observed_seconds),
        (at(DAY + 60), at(DAY + 120), 60.0)
    );
    assert_eq!(
        (old.kept_since, old.seconds_kept_since),
        (Some(at(0)), Some(at(2 * DAY + 900)))
    );
    assert_eq!(old.compared.unwrap().mean_active_sessions, Some(3.0));
}

#[tokio::test]
async fn a_gap_is_not_idleness_and_another_interval_rescales_nothing() {
    let stage = Stage::new(Settings::default());
    let one = |_| vec![session("a", "running", "web")];
    stage.play("db", (0, 90), 1, one).await;
    stage.play("db", (90, 600), 10, one).await;
    stage.play("db", (1200, 1800), 10, |_| Vec::new()).await;
    for now in [1800, 2 * DAY] {
        stage.history.compact(at(now)).await.unwrap();
        stage.history.expire(at(now)).await.unwrap();
        let all = stage.ask("db", "", (0, 1800), now).await;
        assert_eq!(
            (all.observed_seconds, all.mean_active_sessions),
            (1200.0, Some(0.5))
        );
        assert_eq!(
            (all.groups[0].session_seconds, all.groups[0].samples),
            (600.0, 141)
        );
        let mut means: Vec<_> = all
            .series
            .iter()
            .map(|point| point.mean_active_sessions)
            .collect();
        means.dedup();
        assert_eq!(means, [Some(1.0), None, Some(0.0)]);
    }
}

#[tokio::test]
async fn at_its_cap_the_file_drops_the_oldest_of_the_largest_target_and_says_so() {
    let activity_max_bytes = 1 << 20;
    let stage = Stage::new(Settings {
        activity_max_bytes,
        ..Settings::default()
    });
    let now = 20 * HOUR;
    stage
        .play("quiet", (0, HOUR), 10, |_| vec![session("a", "io", "web")])
        .await;
    let unique = |second| {
        (0..10)
            .map(|n| session(&format!("{second} {n} {}", "x".repeat(n)), "io", "web"))
            .collect()
    };
    stage.play("busy", (0, now), 10, unique).await;
    stage.history.close().await;
    assert!(
        stage
            .folder
            .path()
            .join("activity.db")
            .metadata()
            .unwrap()
            .len()
            <= activity_max_bytes
    );
    let busy = stage.ask("busy", "by=application", (0, now), now).await;
    assert!(
        busy.seconds_kept_since > Some(at(HOUR)),
        "{:?}",
        busy.seconds_kept_since
    );
    assert_eq!(
        (busy.kept_since, groups(&busy)),
        (Some(at(0)), vec![("web", 10.0 * now as f64)])
    );
    let quiet = stage.ask("quiet", "", (0, now), now).await;
    assert_eq!(
        (quiet.seconds_kept_since, groups(&quiet)),
        (Some(at(0)), vec![("a", 3600.0)])
    );
}

#[tokio::test]
async fn retention_and_statement_text_apply_to_what_is_stored_already() {
    let stage = Stage::new(Settings::default());
    stage
        .play("db", (0, 5 * HOUR), 60, |_| vec![session("a", "io", "web")])
        .await;
    stage.history.close().await;
    let activity_retention = Duration::from_secs(2 * HOUR);
    let stage = Stage::over(
        stage.folder,
        Settings {
            activity_retention,
            statement_text: TextPolicy::None,
            ..Settings::default()
        },
    );
    let all = stage.ask("db", "", (0, 5 * HOUR), 5 * HOUR).await;
    assert_eq!(
        (all.kept_since, all.observed_seconds),
        (Some(at(3 * HOUR)), 7200.0)
    );
    assert_eq!(all.groups[0].statement, Some(None));
    stage.history.expire(at(5 * HOUR)).await.unwrap();
    let stage = Stage::over(stage.folder, Settings::default());
    assert_eq!(
        stage
            .ask("db", "", (0, 5 * HOUR), 5 * HOUR)
            .await
            .observed_seconds,
        7200.0
    );
}

#[tokio::test]
async fn an_id_that_is_learnt_late_covers_the_statements_past() {
    let stage = Stage::new(Settings::default());
    stage
        .play("db", (0, 10), 1, |_| vec![session("text", "io", "web")])
        .await;
    let target = Target {
        name: "db".into(),
        ..Target::from_url("mysql://db", &Arc::default()).unwrap()
    };
    let ranked_as = vec![(key("text"), key("id"))];
    let sessions = vec![session("id", "io", "web")];
    stage.history.add_poll(
        &target,
        at(10),
        &ActiveSessions {
            sessions,
            ranked_as,
            ..Default::default()
        },
    );
    stage.history.save(None).await.unwrap();
    for query in [
        String::new(),
        format!("statement={}", key("text")),
        format!("statement={}", key("id")),
    ] {
        let all = stage.ask("db", &query, (0, 11), 11).await;
        let found: Vec<_> = all
            .groups
            .iter()
            .map(|group| (group.key.clone(), group.samples))
            .collect();
        assert_eq!(found, [(key("id").to_string(), 11)]);
    }
}

#[tokio::test]
async fn what_cannot_be_written_is_written_later_and_once() {
    let stage = Stage::new(Settings::default());
    let obstacle = stage.folder.path().join("activity.db");
    std::fs::create_dir(&obstacle).unwrap();
    let target = Target {
        name: "db".into(),
        ..Target::from_url("mysql://db", &Arc::default()).unwrap()
    };
    let active = ActiveSessions {
        sessions: vec![session("a", "io", "web")],
        ..Default::default()
    };
    for second in 0..3 {
        stage.history.add_poll(&target, at(second), &active);
        stage.history.save(None).await.unwrap_err();
    }
    assert!(stage.history.health().unwrap().is_err());
    std::fs::remove_dir(&obstacle).unwrap();
    stage.history.save(None).await.unwrap();
    assert_eq!(groups(&stage.ask("db", "", (0, 3), 3).await), [("a", 3.0)]);
}
