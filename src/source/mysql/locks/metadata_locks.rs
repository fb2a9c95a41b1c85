//! `performance_schema.metadata_locks`, typed, with each lock tied to the session that owns it.

use std::collections::BTreeMap;

use super::rules::LockType;
use crate::sample::{
    Layer, LockMode, MetadataMode, Session, SessionId, SessionState, Sessions, TableLock,
};
use crate::source::Row;
use crate::source::mysql::sessions::Threads;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    object_type: String,
    schema: String,
    name: String,
    column: String,
}

impl Key {
    pub fn layer(&self) -> Layer {
        match self.object_type.as_str() {
            "USER LEVEL LOCK" | "LOCKING SERVICE" => Layer::Advisory,
            _ => Layer::Metadata,
        }
    }

    /// Users' tables only: every ALTER also locks a `#sql-` name of its own.
    pub fn is_table(&self) -> bool {
        self.object_type == "TABLE"
            && !self.name.starts_with("#sql")
            && !matches!(
                self.schema.as_str(),
                "performance_schema" | "information_schema"
            )
    }

    pub fn object(&self) -> String {
        let Self {
            object_type,
            schema,
            name,
            ..
        } = self;
        let parts: Vec<&str> = [schema, name]
            .into_iter()
            .map(String::as_str)
            .filter(|part| !part.is_empty())
            .collect();
        match object_type.as_str() {
            "TABLE" | "USER LEVEL LOCK" | "LOCKING SERVICE" => parts.join("."),
            "GLOBAL" => "global read lock".to_owned(),
            "COMMIT" => "commit lock".to_owned(),
            "BACKUP" | "BACKUP LOCK" => "backup lock".to_owned(),
            other => format!("{} {}", other.to_lowercase(), parts.join(".")),
        }
    }

    /// Whether `session` runs an ALTER of this very table, not of one that refers to it.
    fn is_altered_by(&self, session: &Session) -> bool {
        session
            .statement
            .as_ref()
            .and_then(|text| text.altered_table())
            .is_some_and(|table| table.eq_ignore_ascii_case(&self.name))
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// `None` for one of the server's own threads.
    pub owner: Option<SessionId>,
    /// The lock belongs to a prepared transaction, and this is one of several that it could be.
    pub owner_is_guessed: bool,
    pub lock_type: LockType,
    pub event_id: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Queue {
    pub granted: Vec<Request>,
    pub pending: Vec<Request>,
}

#[derive(Debug, Default)]
pub struct MetadataLocks {
    pub queues: BTreeMap<Key, Queue>,
}

impl MetadataLocks {
    /// `None` if the rows lack the lock that reading them took, which means that locks go unrecorded.
    pub fn new<'a>(rows: impl Iterator<Item = Row<'a>> + Clone, threads: &Threads) -> Option<Self> {
        rows.clone().find(|row| {
            row.text("object_schema") == "performance_schema"
                && row.text("object_name") == "metadata_locks"
        })?;
        let prepared: Vec<&SessionId> = threads
            .sessions
            .iter()
            .map(|session| &session.id)
            .filter(|id| matches!(id, SessionId::Prepared(_)))
            .collect();
        let mut locks = Self::default();
        for row in rows {
            let Some(lock_type) = row.get("lock_type") else {
                continue;
            };
            let text = |column| row.text(column).to_owned();
            let key = Key {
                object_type: text("object_type"),
                schema: text("object_schema"),
                name: text("object_name"),
                column: row.get_if_present("column_name").unwrap_or_default(),
            };
            let owner = row
                .get("owner_thread_id")
                .and_then(|thread| threads.session_of(thread));
            let request = Request {
                owner,
                owner_is_guessed: false,
                lock_type,
                event_id: row.get("owner_event_id"),
            };
            let is_left_behind = !prepared.is_empty() && is_left_behind(&request, row, threads);
            let queue = locks.queues.entry(key).or_default();
            if row.text("lock_status") == "PENDING" {
                queue.pending.push(request);
            } else if is_left_behind {
                let owned_by = |id: &&SessionId| Request {
                    owner: Some((*id).clone()),
                    owner_is_guessed: prepared.len() > 1,
                    lock_type,
                    event_id: None,
                };
                queue.granted.extend(prepared.iter().map(owned_by));
            } else {
                queue.granted.push(request);
            }
        }
        Some(locks)
    }

    pub fn tables(&self) -> impl Iterator<Item = (&Key, &Queue)> {
        self.queues.iter().filter(|(key, _)| key.is_table())
    }

    /// Fills in each session's table locks, in the modes that they really have.
    pub fn describe_holders(&self, sessions: &mut Sessions) {
        let mut awaited_exclusively: BTreeMap<&SessionId, &Key> = BTreeMap::new();
        for (key, queue) in self.tables() {
            let exclusive = queue
                .pending
                .iter()
                .filter(|request| request.lock_type == LockType::Plain(MetadataMode::Exclusive));
            awaited_exclusively
                .extend(exclusive.filter_map(|request| Some((request.owner.as_ref()?, key))));
        }
        for session in sessions.iter_mut() {
            session.table_locks = Some(Vec::new());
        }
        for (key, queue) in self.tables() {
            let table = key.object();
            for request in &queue.granted {
                let (Some(owner), LockType::Plain(shown)) = (&request.owner, request.lock_type)
                else {
                    continue;
                };
                let Some(session) = sessions.get_mut(owner) else {
                    continue;
                };
                // An ALTER turns to its foreign keys' parents only once it has its own table to itself.
                let awaits_parent = awaited_exclusively
                    .get(owner)
                    .is_some_and(|awaited| *awaited != key);
                let mode = match shown {
                    MetadataMode::SharedUpgradable
                        if awaits_parent && key.is_altered_by(session) =>
                    {
                        MetadataMode::Exclusive
                    }
                    _ => mode_while_copying(key, request, session).unwrap_or(shown),
                };
                let lock = TableLock {
                    table: table.clone(),
                    mode: LockMode::Metadata(mode),
                    inferred: mode != shown || request.owner_is_guessed,
                };
                session.table_locks.get_or_insert_default().push(lock);
            }
        }
    }
}

/// Before MySQL 9, a copying ALTER's lock is still shown as the upgradable one that it began with.
pub fn mode_while_copying(key: &Key, request: &Request, owner: &Session) -> Option<MetadataMode> {
    let is_copying = owner
        .schema_change
        .as_ref()
        .is_some_and(|change| change.copies_table);
    (is_copying
        && request.lock_type == LockType::Plain(MetadataMode::SharedUpgradable)
        && key.is_altered_by(owner))
    .then_some(MetadataMode::SharedNoWrite)
}

/// A prepared XA transaction's locks stay listed under the thread that took them, even if that thread is
/// gone or has moved on.
fn is_left_behind(request: &Request, row: Row<'_>, threads: &Threads) -> bool {
    use MetadataMode::{SharedRead, SharedWrite, SharedWriteLowPrio};
    let is_a_transactions = row.text("object_type") == "TABLE"
        && matches!(
            request.lock_type,
            LockType::Plain(SharedRead | SharedWrite | SharedWriteLowPrio)
        );
    let owner = request
        .owner
        .as_ref()
        .and_then(|owner| threads.sessions.get(owner));
    let has_moved_on = |session: &Session| {
        let Some(openings) = &threads.transaction_openings else {
            return false;
        };
        match row
            .get("owner_thread_id")
            .and_then(|thread| openings.get(&thread))
        {
            Some(opening) => request.event_id.is_some_and(|taken| taken <= *opening),
            None => session.state == SessionState::Idle,
        }
    };
    is_a_transactions && owner.is_none_or(has_moved_on)
}
