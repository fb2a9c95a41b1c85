//! A session as it is shown: its statements have passed the target's `statement_text` setting.

use std::collections::HashMap;

use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};

use crate::config::Target;
use crate::human;
use crate::sample::{self, Observed, Purpose, SessionState, WaitKind};
use crate::sql_text::StatementText;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub target: CompactString,
    pub id: CompactString,
    pub user: Option<CompactString>,
    pub application: Option<CompactString>,
    pub host: Option<CompactString>,
    pub database: Option<CompactString>,
    #[serde(default)]
    pub purpose: Purpose,
    pub state: SessionState,
    /// The server's own name for the wait; on MySQL, the thread's state.
    pub wait_event: Option<CompactString>,
    /// Set while it runs and yet waits, for something other than a lock.
    pub wait_kind: Option<WaitKind>,
    pub rollback: Option<Rollback>,
    pub transaction_seconds: Option<f64>,
    pub idle_seconds: Option<f64>,
    pub wait_seconds: Option<f64>,
    /// The running statement, or the last one.
    pub statement: Option<String>,
    /// The statement that took the lock which others wait for, if the server still knows it.
    pub lock_statement: Option<String>,
    /// Set for a backend that a pooler holds. If its client is known, `application` and `host` are the client's.
    #[serde(default)]
    pub via: Option<Via>,
    /// Set if it blocks others only by an earlier reading of the locks: how old that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    pub rows_left: u64,
    /// Null until two polls have shown its pace.
    pub seconds_left: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Via {
    /// The pooler's target.
    pub pooler: String,
    pub pool_mode: String,
    /// The client's session on the pooler. It and the rest are null while the backend serves no known client.
    pub client_id: Option<String>,
    pub client_user: Option<String>,
    pub client_port: Option<u16>,
}

impl Session {
    pub fn new(target: &Target, session: &sample::Session, wait_seconds: Option<f64>) -> Self {
        Self::in_crowd(target, session, wait_seconds, &mut HashMap::new())
    }

    /// A crowd mostly runs the same text, which `shown_texts` saves from being masked for each member.
    pub fn in_crowd(
        target: &Target,
        session: &sample::Session,
        wait_seconds: Option<f64>,
        shown_texts: &mut HashMap<StatementText, Option<String>>,
    ) -> Self {
        let given = |name: &str| (!name.is_empty()).then(|| CompactString::new(name));
        let mut shown = |text: &Option<StatementText>| {
            let policy = target.settings.statement_text;
            let entry = shown_texts.entry(text.clone()?);
            entry.or_insert_with_key(|text| text.shown(policy)).clone()
        };
        let pooled = session.pooled.as_deref();
        let client = pooled.and_then(|pooled| pooled.client.as_ref());
        let observed = session.observed.as_deref().copied();
        let rows_left = session.transaction.as_ref().and_then(|it| it.rows_modified);
        let wait_seconds = match observed {
            Some(Observed::CommitSeconds(seconds)) => Some(seconds),
            _ => wait_seconds,
        };
        let rollback = |rows_left| Rollback {
            rows_left,
            seconds_left: match observed {
                Some(Observed::RollbackSecondsLeft(seconds)) => Some(seconds.ceil()),
                _ => None,
            },
        };
        Self {
            target: target.name.as_str().into(),
            purpose: session.purpose,
            stale_seconds: session.stale_seconds,
            wait_event: session.wait_event.clone(),
            wait_kind: Some(session.wait)
                .filter(|wait| session.state == SessionState::Active && *wait != WaitKind::None),
            rollback: rows_left
                .filter(|_| session.state == SessionState::RollingBack)
                .map(rollback),
            id: session.id.to_compact_string(),
            user: given(&session.user),
            application: client
                .and_then(|client| given(&client.application))
                .or_else(|| given(&session.application)),
            host: given(client.map_or(session.host.as_str(), |client| &client.host)),
            database: given(&session.database),
            state: session.state,
            transaction_seconds: session.transaction_seconds().map(human::to_milliseconds),
            idle_seconds: session.idle_seconds.map(human::to_milliseconds),
            wait_seconds: wait_seconds.map(human::to_milliseconds),
            statement: shown(&session.statement),
            lock_statement: shown(&session.lock_statement),
            via: pooled.map(|pooled| Via {
                pooler: pooled.pooler.clone(),
                pool_mode: <&str>::from(pooled.mode).to_owned(),
                client_id: client.map(|client| client.id.to_string()),
                client_user: client.map(|client| client.user.clone()),
                client_port: client.and_then(|client| client.port),
            }),
        }
    }

    /// The application, or the user, since many drivers send no application name.
    pub fn who(&self) -> String {
        match (&self.application, &self.user) {
            (Some(application), _) => application.to_string(),
            (None, Some(user)) => format!("user {user}"),
            (None, None) => "no known client".to_owned(),
        }
    }

    /// What took its lock, unless that is the statement that is shown anyway.
    pub fn earlier_lock_statement(&self) -> Option<&String> {
        (self.lock_statement.as_ref()).filter(|_| self.lock_statement != self.statement)
    }

    /// `stale: last seen blocking 12 s ago`.
    pub fn staleness(&self) -> Option<String> {
        let age = human::duration(self.stale_seconds?.into());
        Some(format!("stale: last seen blocking {age} ago"))
    }

    /// `session 812 (checkout)`.
    pub fn title(&self) -> String {
        format!("{} ({})", self.name(), self.who())
    }

    /// `session 812`, `prepared transaction tx-7` or `replication slot feed`.
    pub fn name(&self) -> String {
        match self.id.split_once(':') {
            Some(("prepared", id)) if self.state == SessionState::RollingBack => {
                format!("transaction {id}")
            }
            Some(("prepared", gid)) => format!("prepared transaction {gid}"),
            Some(("slot", name)) => format!("replication slot {name}"),
            Some(("reader", name)) => format!("Aurora reader {name}"),
            _ => format!("session {}", self.id),
        }
    }

    /// `idle in a transaction for 94 s`.
    pub fn condition(&self) -> String {
        let active = match self
            .wait_event
            .as_ref()
            .filter(|_| self.wait_kind.is_some())
        {
            Some(event) => format!("waiting on {event}"),
            None => "running".to_owned(),
        };
        let in_transaction = format!("{active}, in a transaction");
        let (words, seconds) = match self.state {
            SessionState::Active if self.transaction_seconds.is_some() => {
                (&*in_transaction, self.transaction_seconds)
            }
            SessionState::Active => (&*active, None),
            SessionState::Committing => ("committing, and awaiting a replica", self.wait_seconds),
            SessionState::RollingBack => {
                return format!(
                    "rolling back{}",
                    human::optional(self.rollback, Rollback::remainder)
                );
            }
            SessionState::Waiting => ("waiting", self.wait_seconds),
            SessionState::Idle => ("idle", self.idle_seconds),
            SessionState::IdleInTransaction => ("idle in a transaction", self.idle_seconds),
            SessionState::Prepared => ("unfinished", self.transaction_seconds),
        };
        seconds.map_or_else(
            || words.to_owned(),
            |seconds| format!("{words} for {}", human::duration(seconds)),
        )
    }

    /// `session 812 (checkout, idle in a transaction for 94 s)`.
    pub fn introduced(&self) -> String {
        let (who, route) = (self.who(), self.route().unwrap_or_default());
        let space = if route.is_empty() { "" } else { " " };
        let stale = human::optional(self.staleness(), |stale| format!("; {stale}"));
        format!(
            "{} ({who}{space}{route}, {}{stale})",
            self.name(),
            self.condition()
        )
    }

    /// `at 10.0.1.7:50412 through orders-pooler`, for a backend whose real client is known.
    pub fn route(&self) -> Option<String> {
        let via = self.via.as_ref().filter(|via| via.client_id.is_some())?;
        let port = via.client_port.map(|port| format!(":{port}"));
        Some(format!(
            "at {}{} through {}",
            self.host.as_ref()?,
            port.unwrap_or_default(),
            via.pooler
        ))
    }
}

impl Rollback {
    /// `, with 300000 rows and about 12 s left`.
    pub fn remainder(self) -> String {
        let time = human::optional(self.seconds_left, |seconds| {
            format!(" and about {}", human::duration(seconds))
        });
        format!(", with {}{time} left", human::count(self.rows_left, "row"))
    }
}
