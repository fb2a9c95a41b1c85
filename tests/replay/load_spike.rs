//! `load_spike` over made-up weeks, with the history's memory of daily peaks.

use std::f64::consts::PI;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use dbtriage::activity::History;
use dbtriage::config::{Settings, Target};
use dbtriage::diagnosis::Diagnostician;
use dbtriage::report::{Finding, Kind};
use dbtriage::sample::{
    Collector, Gap, Moment, Sample, Session, SessionId, SessionState, WaitKind,
};
use dbtriage::sql_text::{Dialect, StatementText};

const INTERVAL: u64 = 30;
const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// The second at which each spike opened, and its finding then. `load` gives each application's sessions.
fn spikes<const N: usize>(
    seconds: u64,
    cores: Option<u32>,
    mut load: impl FnMut(u64) -> [(&'static str, u64); N],
) -> Vec<(u64, Finding)> {
    let settings = Arc::new(Settings {
        interval: Duration::from_secs(INTERVAL),
        ..Settings::default()
    });
    let mut target = Target {
        cores,
        ..Target::from_url("postgres://db", &settings).unwrap()
    };
    target.disabled_collectors.insert(Collector::Store);
    let (history, target) = (History::new(&settings), Arc::new(target));
    let mut diagnostician = Diagnostician::new(Arc::clone(&target));
    let (mut opened, mut was_open) = (Vec::new(), false);
    for second in (0..seconds).step_by(INTERVAL as usize) {
        let applications = load(second)
            .into_iter()
            .flat_map(|(name, count)| (0..count).map(move |_| name));
        let session = |(id, application): (u64, &str)| Session {
            application: application.into(),
            wait: if application == "queued" {
                WaitKind::Lock
            } else {
                WaitKind::None
            },
            statement: Some(StatementText::new(
                &format!("SELECT 7 FROM {application}"),
                Dialect::Postgres,
            )),
            ..Session::new(SessionId::Connection(id), SessionState::Active)
        };
        let wall = UNIX_EPOCH + Duration::from_secs(20_000 * DAY + second);
        let mut sample = Sample {
            taken: Moment {
                wall,
                monotonic_seconds: second as f64,
            },
            sessions: Vec::from_iter((1..).zip(applications).map(session)).into(),
            ..Sample::default()
        };
        sample
            .coverage
            .record(Collector::Sessions, Ok::<_, Gap>(()));
        history.attach_to(&target, &mut sample);
        let report = diagnostician.on_sample(sample, &[]);
        history.record(&report);
        let spike = report
            .findings
            .into_iter()
            .find(|finding| finding.kind == Kind::LoadSpike);
        if !std::mem::replace(&mut was_open, spike.is_some()) {
            opened.extend(spike.map(|finding| (second, finding)));
        }
    }
    opened
}

fn during(second: u64, since: u64, seconds: u64, sessions: u64) -> u64 {
    if (since..since + seconds).contains(&second) {
        sessions
    } else {
        0
    }
}

#[test]
fn weeks_of_daily_peaks_are_quiet_and_a_bad_deploy_is_not() {
    let mut random = fastrand::Rng::with_seed(7);
    let deploy = 15 * DAY + 21 * HOUR;
    let opened = spikes(16 * DAY, Some(4), |second| {
        let weekday = if second / DAY % 7 < 5 { 1.0 } else { 0.2 };
        let daylight = (PI * ((second % DAY) as f64 / HOUR as f64 - 7.0) / 12.0)
            .sin()
            .max(0.0);
        let mean = 0.5 + 14.0 * weekday * daylight * f64::from(second % DAY > 7 * HOUR);
        [
            (
                "web",
                (0..60).filter(|_| random.f64() < mean / 60.0).count() as u64,
            ),
            // The night's batch begins at once, so the first night cannot know it for a habit.
            ("batch", during(second % DAY, 3 * HOUR, 1200, 10)),
            ("search", during(second, deploy, 600, 12)),
        ]
    });
    let [(first_night, _), (second, finding)] = &opened[..] else {
        panic!("{opened:#?}")
    };
    assert!(
        (3 * HOUR..3 * HOUR + 150).contains(first_night) && (deploy..deploy + 150).contains(second)
    );
    let evidence = finding.evidence.as_json();
    assert_eq!(evidence["applications"][0]["application"], "search");
    assert_eq!(
        evidence["statements"][0]["statement"],
        "SELECT ? FROM search"
    );
    assert_eq!(finding.culprits[0].application.as_deref(), Some("search"));
}

#[test]
fn a_burst_a_queue_and_load_within_the_cores_are_no_spike() {
    let count = |cores, application, seconds| {
        spikes(2 * HOUR, cores, |second| {
            [("web", 1), (application, during(second, HOUR, seconds, 12))]
        })
        .len()
    };
    assert_eq!(
        [count(None, "search", 600), count(Some(8), "search", 600)],
        [1, 1]
    );
    assert_eq!(
        [
            count(None, "search", 30),
            count(None, "queued", 600),
            count(Some(16), "search", 600)
        ],
        [0; 3]
    );
}
