//! What a session that has logged in is for. Each engine's reader knows the server's own.

use crate::sample::{
    Layer, Purpose, SLOT_CREATION, Sample, Session, SessionKind, UNKNOWN_OBJECT, providers,
};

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
    // A pool's connections mostly follow each other.
    let mut earlier: Option<(&Session, Option<Purpose>)> = None;
    for session in sessions {
        let by_login = match earlier {
            Some((like, purpose))
                if like.user == session.user && like.application == session.application =>
            {
                purpose
            }
            _ => of_login(session),
        };
        let is_dump = (session.statement.as_ref()).is_some_and(|text| text.is_of_a_dump());
        let purpose = by_login.or(is_dump.then_some(Purpose::Backup));
        session.purpose = match (session.kind, purpose) {
            (SessionKind::Client, Some(purpose)) => purpose,
            // A base backup arrives as a replication connection.
            (SessionKind::Background, Some(Purpose::Backup)) => Purpose::Backup,
            _ => session.purpose,
        };
        earlier = Some((session, by_login));
    }
}

/// The lock table shows such a wait as it does one for a row, with no table.
pub fn name_slot_creations(sample: &mut Sample) {
    const WORDS: [&str; 2] = [
        "pg_create_logical_replication_slot",
        "CREATE_REPLICATION_SLOT",
    ];
    for wait in sample
        .waits
        .iter_mut()
        .filter(|wait| wait.object == UNKNOWN_OBJECT)
    {
        let statement = sample
            .sessions
            .get(&wait.waiter)
            .and_then(|session| session.statement.as_ref());
        if statement.is_some_and(|text| WORDS.iter().any(|word| text.mentions(word))) {
            (wait.layer, wait.object) = (Layer::Metadata, SLOT_CREATION.to_owned());
        }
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
    known.map(|(purpose, _)| *purpose)
}
