//! Scenes that no server here can stage: an Aurora cluster, and trends too slow or too ragged for a drill.

use std::sync::Arc;

use crate::config::Target;
use crate::diagnosis::Diagnostician;
use crate::report::{Finding, Kind, Report};
use crate::sample::{
    AuroraCluster, AuroraReader, Collector, Flavor, Gap, Hosting, Outage, OutageReason, Role,
    Sample, Server, Session, SessionId, SessionState, SlowSample, Snapshot, Transaction,
};

fn watch(name: &str) -> Diagnostician {
    let mut target = Target::from_url("mysql://db", &Default::default()).unwrap();
    target.name = name.to_owned();
    Diagnostician::new(Arc::new(target))
}

fn instance(name: &str, hosting: Hosting, role: Role, second: u32) -> Sample {
    let reader = |instance: &str, lag_seconds| AuroraReader {
        is_silent: false,
        xmin: None,
        instance: instance.to_owned(),
        lag_seconds: Some(lag_seconds),
    };
    let lag_seconds = if role == Role::Primary { 0.02 } else { 9.0 };
    let cluster = AuroraCluster {
        writer: None,
        own_instance: name.to_owned(),
        readers: vec![reader("reader", lag_seconds), reader("spare", lag_seconds)],
    };
    let mut sample = Sample {
        server: Server {
            identity: name.to_owned(),
            flavor: Flavor::MySql,
            role,
            hosting,
            ..Server::default()
        },
        slow: Arc::new(SlowSample {
            aurora: (hosting == Hosting::Aurora).then_some(cluster),
            ..SlowSample::default()
        }),
        ..Sample::default()
    };
    sample.taken.monotonic_seconds = second.into();
    for collector in [Collector::Transactions, Collector::AuroraInstances] {
        sample.coverage.record(collector, Ok::<_, Gap>(()));
    }
    sample
}

fn reader_with_report(hosting: Hosting) -> Arc<Report> {
    let mut sample = instance("reader", hosting, Role::Replica, 0);
    let mut report = Session::new(SessionId::Connection(812), SessionState::Active);
    report.transaction = Some(Box::new(Transaction {
        age_seconds: Some(7200.0),
        snapshot: Snapshot::Likely,
        snapshot_seconds: Some(7200.0),
        ..Transaction::default()
    }));
    sample.sessions.insert(report);
    sample.replicates_by_binlog = hosting != Hosting::Aurora;
    Arc::new(watch("reader").on_sample(sample, &[]))
}

/// The writer's reports over two minutes in which its history list is as long as `length` says.
fn replay(hosting: Hosting, peers: &[Arc<Report>], length: impl Fn(u32) -> u32) -> Vec<Report> {
    let mut writer = watch("writer");
    let report = |second| {
        let mut sample = instance("writer", hosting, Role::Primary, second);
        sample.history_list_length = Some(length(second).into());
        writer.on_sample(sample, peers)
    };
    (0..120).map(report).collect()
}

fn of_kind(report: &Report, kind: Kind) -> Option<&Finding> {
    report.findings.iter().find(|finding| finding.kind == kind)
}

fn growing(second: u32) -> u32 {
    200_000 + 500 * second
}

#[test]
fn the_writers_finding_aims_at_the_reader() {
    let reports = replay(
        Hosting::Aurora,
        &[reader_with_report(Hosting::Aurora)],
        growing,
    );
    let finding = of_kind(&reports[119], Kind::PurgeBlocked).unwrap();
    let actions: Vec<_> = finding
        .actions
        .iter()
        .map(|action| (&*action.target, &*action.sql))
        .collect();
    assert_eq!(
        actions,
        [
            ("reader", "CALL mysql.rds_kill_query(812);"),
            ("reader", "CALL mysql.rds_kill(812);")
        ]
    );
    assert!(
        finding
            .remedy
            .contains("aurora_read_replica_read_committed")
    );
    assert_eq!(
        finding.evidence.as_json()["unseen"],
        serde_json::json!(["spare"])
    );
}

#[test]
fn a_binary_log_replica_is_not_blamed() {
    let reports = replay(
        Hosting::SelfManaged,
        &[reader_with_report(Hosting::SelfManaged)],
        growing,
    );
    assert_eq!(
        of_kind(&reports[119], Kind::PurgeBlocked).unwrap().culprits,
        []
    );
}

#[test]
fn a_list_that_is_flat_drains_or_saws_is_quiet() {
    let holder = [reader_with_report(Hosting::Aurora)];
    let scenes = [
        replay(Hosting::Aurora, &holder, |_| 500_000),
        replay(Hosting::Aurora, &holder, |second| {
            900_000 - 1000 * second + second % 3 / 2 * 1200
        }),
        replay(Hosting::Aurora, &[], |second| 150_000 + second % 10 * 9000),
    ];
    for report in scenes.iter().flatten() {
        assert_eq!(of_kind(report, Kind::PurgeBlocked), None);
    }
}

#[test]
fn a_reader_that_is_down_still_counts_as_watched() {
    let mut writer = watch("writer");
    let outage: Outage = OutageReason::Refused.because("refused");
    let down = Arc::new(watch("reader").on_outage(outage, Default::default()));
    for peer in [reader_with_report(Hosting::Aurora), down] {
        let report = writer.on_sample(
            instance("writer", Hosting::Aurora, Role::Primary, 0),
            &[peer],
        );
        let finding = of_kind(&report, Kind::BlindSpot).unwrap();
        assert_eq!(
            finding.evidence.as_json()["unwatched_readers"],
            serde_json::json!(["spare"])
        );
    }
}

#[test]
fn a_readers_lag_is_the_writers_figure_if_there_is_one() {
    let writer = Arc::new(replay(Hosting::Aurora, &[], |_| 0).remove(0));
    let lag_seconds = |peers: &[Arc<Report>]| {
        let sample = instance("reader", Hosting::Aurora, Role::Replica, 0);
        watch("reader")
            .on_sample(sample, peers)
            .measures
            .aurora_replica_lag_seconds
    };
    assert_eq!(
        (lag_seconds(&[writer]), lag_seconds(&[])),
        (Some(0.02), Some(9.0))
    );
}
