//! Why a poll got no answer.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[error("{}: {detail}", reason.phrase())]
pub struct Outage {
    pub reason: OutageReason,
    /// The server's or the system's own words. Never holds a password.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutageReason {
    Refused,
    TimedOut,
    PasswordRejected,
    Certificate,
    TooManyConnections,
    /// The server accepts connections but not this login: no such database, no pg_hba.conf entry, starting up.
    LoginRefused,
    ConnectionLost,
    Unreachable,
    /// Our side cannot even try, as with an unreadable password file.
    Misconfigured,
}

impl OutageReason {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Refused => "connection refused",
            Self::TimedOut => "timed out",
            Self::PasswordRejected => "password rejected",
            Self::Certificate => "TLS or certificate failure",
            Self::TooManyConnections => "too many connections",
            Self::LoginRefused => "login not accepted",
            Self::ConnectionLost => "connection lost",
            Self::Unreachable => "unreachable",
            Self::Misconfigured => "cannot log in",
        }
    }

    pub fn because(self, detail: impl ToString) -> Outage {
        Outage {
            reason: self,
            detail: detail.to_string(),
        }
    }
}
