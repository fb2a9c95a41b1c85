//! What a session that has logged in is for. Each engine's reader knows the server's own.

use crate::sample::{Purpose, Session, SessionKind, providers};

/// By how its application's name begins, in lower case.
const PROGRAMS: &[(Purpose, &[&str])] = &[
    (
        Purpose::Backup,
        &[
            "pg_dump",
            "pg_basebackup",
            "pgbackrest",
            "pg_probackup",
            "barman",
            "wal-g",
            "mysqldump",
            "mysqlpump",
            "mysqlbackup",
            "mariadb-dump",
            "mariadb-backup",
            "mariabackup",
            "xtrabackup",
            "mydumper",
        ],
    ),
    (
        Purpose::Maintenance,
        &[
            "vacuumdb",
            "reindexdb",
            "clusterdb",
            "pg_repack",
            "pg_amcheck",
            "mysqlcheck",
            "mariadb-check",
        ],
    ),
];

pub fn assign<'a>(sessions: impl Iterator<Item = &'a mut Session>) {
    for session in sessions {
        session.purpose = match (session.kind, of_login(session)) {
            (SessionKind::Client, Some(purpose)) => purpose,
            // A base backup arrives as a replication connection.
            (SessionKind::Background, Some(Purpose::Backup)) => Purpose::Backup,
            _ => session.purpose,
        };
    }
}

fn of_login(session: &Session) -> Option<Purpose> {
    if providers::owns_account(&session.user) {
        return Some(Purpose::Provider);
    }
    let begins_with = |program: &&str| {
        (session.application.get(..program.len()))
            .is_some_and(|start| start.eq_ignore_ascii_case(program))
    };
    let known = PROGRAMS
        .iter()
        .find(|(_, programs)| programs.iter().any(begins_with));
    let is_dump = session
        .statement
        .as_ref()
        .is_some_and(|text| text.is_of_a_dump());
    known
        .map(|(purpose, _)| *purpose)
        .or(is_dump.then_some(Purpose::Backup))
}
