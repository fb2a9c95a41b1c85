//! Recorded queues, altered into those that no server here can stage.

use std::time::Duration;

use dbtriage::report::{Action, ActionKind, Finding, Kind};
use dbtriage::sample::{
    Hosting, Purpose, Role, Sample, Session, SessionKind, SessionState, WaitAge,
};
use dbtriage::sql_text::{Dialect, StatementText};
use strum::IntoEnumIterator;

use crate::recording::{Recording, fixtures, folders_in};

fn altered(case: &str, alter: impl Fn(&mut Sample)) -> Recording {
    let mut recording = Recording::read(&fixtures().join(case)).unwrap();
    recording
        .polls
        .iter_mut()
        .flat_map(|poll| &mut poll.sample)
        .for_each(alter);
    recording
}

fn finding(recording: &Recording, kind: Kind) -> Finding {
    let report = recording.last_report().unwrap();
    report
        .findings
        .iter()
        .find(|one| one.kind == kind)
        .unwrap()
        .clone()
}

fn all_actions(alter: impl Fn(&mut Sample)) -> Vec<Action> {
    let cases = folders_in(&fixtures());
    let reports = cases.iter().map(|case| {
        altered(case.to_str().unwrap(), &alter)
            .last_report()
            .unwrap()
    });
    let findings = reports.flat_map(|report| report.findings.clone());
    findings.flat_map(|finding| finding.actions).collect()
}

fn stops_a_session(action: &Action) -> bool {
    matches!(action.kind, ActionKind::Cancel | ActionKind::Terminate)
}

#[test]
fn no_finding_stops_a_session_that_must_not_be_stopped() {
    assert!(
        all_actions(|_| {})
            .iter()
            .filter(|one| stops_a_session(one))
            .count()
            > 30
    );
    let changes: [fn(&mut Session); 6] = [
        |one| one.purpose = Purpose::Replication,
        |one| one.purpose = Purpose::Provider,
        |one| one.kind = SessionKind::Background,
        |one| one.state = SessionState::Committing,
        |one| one.state = SessionState::RollingBack,
        |one| {
            let flush = StatementText::new("FLUSH TABLES t WITH READ LOCK", Dialect::MySql);
            (one.state, one.statement) = (SessionState::Active, Some(flush));
            one.wait_event = Some("System lock".into());
        },
    ];
    for change in changes {
        let actions = all_actions(|sample| sample.sessions.iter_mut().for_each(change));
        assert_eq!(actions.into_iter().find(stops_a_session), None);
    }
}

#[test]
fn whatever_stops_a_backup_says_so() {
    let backups = |sample: &mut Sample| {
        sample
            .sessions
            .iter_mut()
            .for_each(|one| one.purpose = Purpose::Backup)
    };
    let actions = Vec::from_iter(all_actions(backups).into_iter().filter(stops_a_session));
    assert!(!actions.is_empty());
    for action in actions {
        assert!(action.explained().contains("ruins a backup"), "{action:#?}");
    }
}

#[test]
fn nothing_makes_a_replica_differ_from_its_source() {
    use ActionKind::*;
    let offered = all_actions(|sample| sample.server.role = Role::Replica);
    let writes = [
        RollbackPrepared,
        CommitPrepared,
        LimitConnections,
        CreateIndex,
        HideIndex,
        DropIndex,
        Reindex,
        DropInvalidIndex,
        Vacuum,
    ];
    for kind in ActionKind::iter().filter(|kind| writes.contains(kind)) {
        assert_eq!(offered.iter().find(|action| action.kind == kind), None);
    }
}

#[test]
fn rds_gets_its_procedures() {
    let on_rds = altered("metadata_lock_queue-mysql", |sample| {
        sample.server.hosting = Hosting::Rds
    });
    let actions = finding(&on_rds, Kind::MetadataLockQueue).actions;
    let [cancel, end] = [0, 1].map(|place| actions[place].session.as_ref().unwrap());
    assert_eq!(
        actions[0].sql,
        format!("CALL mysql.rds_kill_query({cancel});")
    );
    assert_eq!(actions[1].sql, format!("CALL mysql.rds_kill({end});"));
}

#[test]
fn ddl_that_worked_for_an_hour_before_its_wait_says_so() {
    let mut recording = altered("metadata_lock_queue-mysql", |sample| {
        for wait in &mut sample.waits {
            wait.age = WaitAge::AtMostSeconds(3700.0);
            sample
                .sessions
                .get_mut(&wait.waiter)
                .unwrap()
                .statement_seconds = Some(3700.0);
        }
    });
    let waiting = recording.polls.pop().unwrap();
    for second in 0..4_u32 {
        let mut poll = waiting.clone();
        let sample = poll.sample.as_mut().unwrap();
        sample.taken.monotonic_seconds += f64::from(second);
        sample.taken.wall += Duration::from_secs(second.into());
        sample.waits.retain(|_| second > 1);
        recording.polls.push(poll);
    }
    let queue = finding(&recording, Kind::MetadataLockQueue);
    assert_eq!(
        queue.actions[0].risk.as_deref(),
        Some("Its statement loses 1 h 1 min of work.")
    );
    assert!(!queue.remedy.contains("safest"), "{}", queue.remedy);
}

#[test]
fn nothing_that_rds_refuses_is_advised_there() {
    for folder in folders_in(&fixtures()) {
        for hosting in [Hosting::Rds, Hosting::Aurora] {
            let case = folder.file_name().unwrap().to_str().unwrap();
            let recording = altered(case, |sample| sample.server.hosting = hosting);
            for finding in &recording.last_report().unwrap().findings {
                let statements = finding.actions.iter().map(|action| &action.sql);
                for advice in statements.chain([&finding.remedy]) {
                    let refused = [
                        "ALTER SYSTEM",
                        "SET GLOBAL",
                        "SET PERSIST",
                        "pg_reload_conf",
                        "KILL ",
                        "shared_buffers",
                    ];
                    assert!(
                        !refused.iter().any(|words| advice.contains(words)),
                        "{case}: {advice}"
                    );
                }
            }
        }
    }
}
