//! Months of one statement's life, replayed through the diagnoses.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use crate::config::{Settings, Target};
use crate::diagnosis::Diagnostician;
use crate::report::{Finding, Kind};
use crate::sample::{
    Moment, Sample, SlowSample, StatementAnalysis, StatementDetails, StatementId, Statements, Usage,
};

const HOURS_IN_SIX_MONTHS: u32 = 183 * 24;

struct Replay {
    diagnostician: Diagnostician,
    total: Usage,
    hour: u32,
    random: fastrand::Rng,
}

impl Replay {
    fn new(seed: u64) -> Self {
        let target = Target::from_url("mysql://monitor@db", &Arc::new(Settings::default()));
        Self {
            diagnostician: Diagnostician::new(Arc::new(target.unwrap())),
            total: Usage::default(),
            hour: 0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Within 30% of 1.
    fn noise(&mut self) -> f64 {
        0.7 + 0.6 * self.random.f64()
    }

    fn hour_of(
        &mut self,
        calls: u64,
        rows_per_call: f64,
        seconds_per_call: f64,
    ) -> Option<Finding> {
        self.hour += 1;
        self.total.add(Usage {
            calls,
            work: (calls as f64 * rows_per_call) as u64,
            seconds: calls as f64 * seconds_per_call,
            ..Usage::default()
        });
        let elapsed = Duration::from_secs(u64::from(self.hour) * 3600);
        let taken = Moment {
            wall: UNIX_EPOCH + elapsed,
            monotonic_seconds: elapsed.as_secs_f64(),
        };
        let id = StatementId::of("shop", "digest");
        let details = StatementDetails {
            analysis: Some(StatementAnalysis {
                is_of_drift: true,
                ..StatementAnalysis::default()
            }),
            ..StatementDetails::default()
        };
        let statements = Statements {
            taken,
            totals: Arc::new([(id, self.total)].into_iter().collect()),
            details: [(id, Arc::new(details))].into(),
            ..Statements::default()
        };
        let slow = Arc::new(SlowSample {
            statements: Some(Arc::new(statements)),
            ..SlowSample::default()
        });
        let report = self.diagnostician.on_sample(
            Sample {
                taken,
                slow,
                ..Sample::default()
            },
            &[],
        );
        report
            .findings
            .into_iter()
            .find(|finding| finding.kind == Kind::QueryDrift)
    }

    /// As if dbtriage restarted with all that it had stored.
    fn restart(&mut self) {
        let stored = self.diagnostician.baselines().take_changes(usize::MAX);
        let records = stored.into_iter().map(|(id, baseline)| {
            (
                id,
                serde_json::from_str(&serde_json::to_string(&baseline).unwrap()).unwrap(),
            )
        });
        self.diagnostician = Self::new(0).diagnostician;
        self.diagnostician.baselines().load(records.collect());
    }
}

#[test]
fn one_percent_a_day_is_flagged_through_restarts_and_resets() {
    let mut replay = Replay::new(1);
    let mut days_flagged = Vec::new();
    let mut latest = None;
    for hour in 0..HOURS_IN_SIX_MONTHS {
        match hour % 500 {
            200 => replay.restart(),
            400 => replay.total = Usage::default(),
            _ => {}
        }
        let rows = 5000.0 * 1.01_f64.powf(f64::from(hour) / 24.0);
        latest = replay.hour_of(1000, rows, rows * 1e-6);
        days_flagged.extend(latest.is_some().then_some(hour / 24));
    }
    // It doubles on day 70, and the average is a week behind.
    assert!((70..80).contains(&days_flagged[0]), "{}", days_flagged[0]);
    let evidence = latest.unwrap().evidence.as_json().clone();
    assert!(
        evidence["baseline"]["work_per_call"].as_f64() < Some(5010.0),
        "{evidence:#}"
    );
    assert_eq!(evidence["trend"].as_array().unwrap().len(), 24);

    assert_eq!(replay.hour_of(1000, 3.0, 0.0001), None, "the fix closes it");
}

#[test]
fn noisy_growth_is_flagged_too() {
    for seed in 0..3 {
        let mut replay = Replay::new(seed);
        let is_flagged = |hour| {
            let rows = 5000.0 * 1.01_f64.powf(f64::from(hour) / 24.0) * replay.noise();
            replay.hour_of(1000, rows, 0.01).is_some()
        };
        let hours: Vec<bool> = (0..HOURS_IN_SIX_MONTHS).map(is_flagged).collect();
        assert!(
            hours
                .iter()
                .rev()
                .take(30 * 24)
                .all(|is_flagged| *is_flagged)
        );
    }
}

#[test]
fn flat_traffic_with_noise_and_weekly_peaks_is_never_flagged() {
    for seed in 0..5 {
        let mut replay = Replay::new(seed);
        for hour in 0..HOURS_IN_SIX_MONTHS {
            // For eight hours a week: ten times the calls, each with twice the rows and five times the time.
            let is_peak = (100..108).contains(&(hour % 168));
            let (calls, rows, seconds) = if is_peak {
                (10_000.0, 10_000.0, 0.05)
            } else {
                (1000.0, 5000.0, 0.01)
            };
            let (calls, rows, seconds) = (
                calls * replay.noise(),
                rows * replay.noise(),
                seconds * replay.noise(),
            );
            assert_eq!(
                replay.hour_of(calls as u64, rows, seconds),
                None,
                "seed {seed}, hour {hour}"
            );
        }
    }
}

#[test]
fn a_relapse_after_an_improvement_is_drift() {
    let mut replay = Replay::new(1);
    for rows in [[50_000.0; 24]].iter().chain(&[[5.0; 24]; 14]).flatten() {
        assert_eq!(replay.hour_of(100, *rows, 0.01), None);
    }
    assert!(replay.hour_of(100, 50_000.0, 0.01).is_some());
}

#[test]
fn a_statement_that_stops_running_closes_its_finding() {
    let mut replay = Replay::new(1);
    let hours = [
        (100, 1000.0),
        (100, 1000.0),
        (100, 50_000.0),
        (0, 0.0),
        (0, 0.0),
        (0, 0.0),
    ];
    let flagged = hours.map(|(calls, rows)| replay.hour_of(calls, rows, 0.01).is_some());
    assert_eq!(flagged, [false, false, true, true, true, false]);
}
