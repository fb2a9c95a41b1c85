//! Driver errors, sorted by what they mean to us.

use std::io::ErrorKind;

use sqlx::error::DatabaseError;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::sample::{Gap, GapKind, Outage, OutageReason};

/// One read failed; the poll goes on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ReadError {
    pub kind: ReadErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadErrorKind {
    Forbidden,
    /// No such table, column or function.
    Missing,
    TimedOut,
    /// It waited for a lock as long as it may.
    Locked,
    /// The slow connection could not be made, or was lost.
    NoConnection(OutageReason),
    /// The slow connection reached another server than the fast one.
    OtherServer,
    Other,
}

impl From<Outage> for ReadError {
    fn from(outage: Outage) -> Self {
        Self {
            kind: ReadErrorKind::NoConnection(outage.reason),
            message: format!("the second connection failed: {outage}"),
        }
    }
}

impl From<ReadError> for Gap {
    fn from(error: ReadError) -> Self {
        let remedy = match error.kind {
            ReadErrorKind::Forbidden => {
                "Give the monitoring user the grants in deploy/grants, or list the collector in disable_collectors."
            }
            ReadErrorKind::Missing => {
                "This server lacks what the read needs; list the collector in disable_collectors."
            }
            ReadErrorKind::TimedOut => {
                "The server is overloaded. The read is tried again, less and less often."
            }
            ReadErrorKind::Locked => {
                "A catalog is locked. The read is tried again, less and less often."
            }
            ReadErrorKind::NoConnection(_) => {
                "Let the monitoring user hold two connections and connect to each database."
            }
            ReadErrorKind::OtherServer => {
                "Give each server a target of its own, under a name that is not load-balanced."
            }
            ReadErrorKind::Other => "The read is tried again with each poll.",
        };
        let kind = match error.kind {
            ReadErrorKind::Forbidden => GapKind::Privilege,
            ReadErrorKind::NoConnection(_) | ReadErrorKind::OtherServer => GapKind::Login,
            _ => GapKind::Instrument,
        };
        Self::new(error.message, remedy).of_kind(kind)
    }
}

/// `Err` if the connection is no longer usable.
pub fn of_read(error: sqlx::Error) -> Result<ReadError, Outage> {
    let sqlx::Error::Database(error) = error else {
        return Err(OutageReason::ConnectionLost.because(without_prefix(&error)));
    };
    let is_fatal = error
        .try_downcast_ref::<PgDatabaseError>()
        .is_some_and(|error| matches!(error.severity(), PgSeverity::Fatal | PgSeverity::Panic));
    let kind = match (mysql_number(&*error), error.code().as_deref()) {
        // Shutting down, killed, or dropped as idle.
        (Some(1053 | 1927 | 4031), _) => {
            return Err(OutageReason::ConnectionLost.because(error.message()));
        }
        _ if is_fatal => return Err(OutageReason::ConnectionLost.because(error.message())),
        (Some(1044 | 1045 | 1142 | 1143 | 1227 | 1370 | 1401), _) | (None, Some("42501")) => {
            ReadErrorKind::Forbidden
        }
        (Some(1049 | 1054 | 1109 | 1146 | 1193 | 1305), _)
        | (None, Some("42P01" | "42703" | "42883")) => ReadErrorKind::Missing,
        (Some(1969 | 3024), _) | (None, Some("57014")) => ReadErrorKind::TimedOut,
        (Some(1205), _) | (None, Some("55P03")) => ReadErrorKind::Locked,
        _ => ReadErrorKind::Other,
    };
    Ok(ReadError {
        kind,
        message: error.message().to_owned(),
    })
}

pub fn of_login(error: &sqlx::Error) -> Outage {
    let reason = match error {
        sqlx::Error::Database(error) => return refusal_reason(&**error).because(error.message()),
        sqlx::Error::Tls(_) => OutageReason::Certificate,
        sqlx::Error::Protocol(message) if message.contains("mysql_cleartext_plugin disabled") => {
            return cleartext_refused();
        }
        sqlx::Error::Io(error) => match error.kind() {
            ErrorKind::ConnectionRefused => {
                return OutageReason::Refused.because("nothing listens there");
            }
            ErrorKind::TimedOut => OutageReason::TimedOut,
            // How rustls reports a failed handshake.
            ErrorKind::InvalidData => OutageReason::Certificate,
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                OutageReason::ConnectionLost
            }
            _ => OutageReason::Unreachable,
        },
        _ => OutageReason::LoginRefused,
    };
    reason.because(without_prefix(error))
}

pub fn cleartext_refused() -> Outage {
    OutageReason::Misconfigured.because(
        "the server asks for the password in clear text, which is sent only over TLS; add sslmode=verify-full or sslmode=require to the URL",
    )
}

fn refusal_reason(error: &dyn DatabaseError) -> OutageReason {
    let message = error.message();
    match (mysql_number(error), error.code().as_deref()) {
        (Some(1045 | 1698), _) | (None, Some("28P01")) => OutageReason::PasswordRejected,
        (Some(1040 | 1203 | 1226), _) | (None, Some("53300")) => OutageReason::TooManyConnections,
        (Some(3159), _) => OutageReason::Certificate,
        // PgBouncer gives one code to every refusal.
        (None, Some("08P01")) if message.contains("authentication failed") => {
            OutageReason::PasswordRejected
        }
        (None, Some("08P01")) if message.contains("no more connections") => {
            OutageReason::TooManyConnections
        }
        _ => OutageReason::LoginRefused,
    }
}

fn mysql_number(error: &dyn DatabaseError) -> Option<u16> {
    error
        .try_downcast_ref::<MySqlDatabaseError>()
        .map(MySqlDatabaseError::number)
}

fn without_prefix(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            "the server closed the connection".to_owned()
        }
        _ => {
            std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
        }
    }
}
