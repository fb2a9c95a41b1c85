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
    let message = match kind {
        ReadErrorKind::Other => without_values(error.message()),
        _ => error.message().to_owned(),
    };
    Ok(ReadError { kind, message })
}

/// With the error's code, since its text is cut short. What a user's own function raises may hold any data, quoted
/// or not, so of that only the code is told.
pub fn of_custom_query(error: sqlx::Error) -> Result<ReadError, Outage> {
    /// Of SQLSTATE: features, data, transactions, names, syntax and resources.
    const SERVERS_OWN_CLASSES: [&str; 10] =
        ["0A", "21", "22", "25", "3", "40", "42", "5", "70", "HY"];
    let of_server = error.as_database_error();
    let state = of_server.and_then(DatabaseError::code).unwrap_or_default();
    // RAISE and SIGNAL choose their own SQLSTATE.
    let is_raised = of_server.is_some_and(|error| {
        mysql_number(error) == Some(1644)
            || (error.try_downcast_ref::<sqlx::postgres::PgDatabaseError>())
                .is_some_and(|error| error.routine() == Some("exec_stmt_raise"))
    });
    let is_servers_own = !is_raised
        && SERVERS_OWN_CLASSES
            .iter()
            .any(|class| state.starts_with(class));
    let code = match of_server.and_then(mysql_number) {
        Some(number) => format!("error {number}"),
        None => format!("SQLSTATE {state}"),
    };
    let ReadError { kind, message } = of_read(error)?;
    let message = match is_servers_own {
        true => format!("{} ({code})", message.trim_end_matches('.')),
        false => format!("the server raised {code}"),
    };
    Ok(ReadError { kind, message })
}

/// An unforeseen error may quote what it choked on, such as another session's statement.
fn without_values(message: &str) -> String {
    let quotes = ['\'', '"', '\u{ab}', '\u{bb}'];
    let start = [
        message.find(quotes),
        message.find("0x"),
        message.find("\\x"),
    ];
    match start.into_iter().flatten().min() {
        Some(start) => format!("{}?", &message[..start]),
        None => message.to_owned(),
    }
}

pub fn mysql_number(error: &dyn DatabaseError) -> Option<u16> {
    error
        .try_downcast_ref::<MySqlDatabaseError>()
        .map(MySqlDatabaseError::number)
}

pub fn without_prefix(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            "the server closed the connection".to_owned()
        }
        _ => {
            std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unforeseen_error_ends_where_it_begins_to_quote() {
        for (message, shown) in [
            (
                "Cannot convert string 'it's \\xF0' from utf8mb4",
                "Cannot convert string ?",
            ),
            (
                "invalid byte sequence: 0xe9 0x27",
                "invalid byte sequence: ?",
            ),
            ("out of memory", "out of memory"),
        ] {
            assert_eq!(without_values(message), shown);
        }
    }
}
