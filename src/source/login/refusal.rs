//! Why a login failed, and what to change.

use std::io::ErrorKind;

use sqlx::error::DatabaseError;
use tokio_rustls::rustls::{self, AlertDescription, CertificateError};

use super::misconfigured;
use crate::sample::{Outage, OutageReason};
use crate::source::connection::error::{mysql_number, without_prefix};

const OR_WITHOUT_TLS: &str = "or, if the network can be trusted, write sslmode=disable";

pub fn offers_no_tls(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Tls(cause) if cause.to_string() == "server does not support TLS")
}

/// Whether PostgreSQL has no rule that admits this login.
pub fn is_not_admitted(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| {
        let blames = |word| error.message().contains(word);
        error.code().as_deref() == Some("28000") && (blames("pg_hba.conf") || blames("certificate"))
    })
}

/// As with `hostnossl`.
pub fn may_admit_without_tls(error: &sqlx::Error) -> bool {
    let message = without_prefix(error);
    is_not_admitted(error) && !message.contains(", no encryption") && !message.contains(", SSL off")
}

pub fn of_cleartext(can_be_allowed: bool) -> Outage {
    let way_out = if can_be_allowed {
        format!(", or have it use scram-sha-256, {OR_WITHOUT_TLS}")
    } else {
        String::new()
    };
    misconfigured(format!(
        "the server asks for the password in clear text, which is sent only over TLS; have it offer TLS and add \
         sslmode=verify-full or sslmode=require to the URL{way_out}"
    ))
}

pub fn explain(error: sqlx::Error) -> Outage {
    let reason = match &error {
        sqlx::Error::Database(error) => return reason_of(&**error).because(error.message()),
        _ if offers_no_tls(&error) => {
            let why = format!("the server does not offer TLS; turn it on there, {OR_WITHOUT_TLS}");
            return OutageReason::Certificate.because(why);
        }
        sqlx::Error::Tls(cause) => {
            let why = format!(
                "{cause}; check the URL's host, and that sslcert and sslkey belong together"
            );
            return OutageReason::Certificate.because(why);
        }
        sqlx::Error::Protocol(message) if message.contains("mysql_cleartext_plugin disabled") => {
            return of_cleartext(false);
        }
        sqlx::Error::Protocol(message)
            if message.contains("authentication plugin")
                || message.contains("authentication method") =>
        {
            let message = message.split(" (").next().unwrap_or_default();
            return misconfigured(format!(
                "the account logs in by a method that dbtriage lacks ({message}); give it a password under \
                 scram-sha-256, caching_sha2_password or mysql_native_password"
            ));
        }
        sqlx::Error::Io(error) => match error.kind() {
            ErrorKind::InvalidData => {
                let tls = error.get_ref().and_then(|inner| inner.downcast_ref());
                return OutageReason::Certificate
                    .because(tls.map_or_else(|| error.to_string(), of_handshake));
            }
            ErrorKind::ConnectionRefused => {
                return OutageReason::Refused.because("nothing listens there");
            }
            ErrorKind::TimedOut => OutageReason::TimedOut,
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                OutageReason::ConnectionLost
            }
            _ => OutageReason::Unreachable,
        },
        _ => OutageReason::LoginRefused,
    };
    reason.because(without_prefix(&error))
}

fn of_handshake(error: &rustls::Error) -> String {
    use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    let fault = match error {
        rustls::Error::InvalidCertificate(fault) => fault,
        rustls::Error::AlertReceived(alert)
            if !matches!(
                alert,
                HandshakeFailure | InsufficientSecurity | ProtocolVersion
            ) =>
        {
            return format!(
                "the server broke off TLS ({error}); it may want another client certificate in sslcert and sslkey"
            );
        }
        _ => {
            return format!(
                "the server's TLS is too old ({error}); it needs TLS 1.2 with ECDHE, or 1.3, so upgrade it, {OR_WITHOUT_TLS}"
            );
        }
    };
    // The library has no variants of its own for two of these.
    let why = match (fault, format!("{fault:?}")) {
        (CertificateError::UnknownIssuer, _) => {
            "is not from a trusted CA; name its CA in sslrootcert (ssl-ca)".into()
        }
        (CertificateError::BadSignature, _) => format!(
            "is not from the trusted CA, or has an RSA key below 2,048 bits; name its CA in sslrootcert (ssl-ca), or renew it, {OR_WITHOUT_TLS}"
        ),
        (
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            _,
        ) => format!(
            "is for another host ({fault}); use one of its subject alternative names, or renew it with this one: its common name does not count"
        ),
        (_, name) if name.contains("UnsupportedCertVersion") => format!(
            "is of X.509 version 1, which is not spoken; renew it with a subjectAltName, {OR_WITHOUT_TLS}"
        ),
        (_, name) if name.contains("CaUsedAsEndEntity") => {
            "is marked as a CA, so it cannot be verified as a server's; renew it with \
             basicConstraints=CA:FALSE and a subjectAltName, self-signed or not"
                .into()
        }
        _ => format!("cannot be accepted ({fault}); renew it"),
    };
    format!("the server's certificate {why}")
}

fn reason_of(error: &dyn DatabaseError) -> OutageReason {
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
