//! Whether our connections to a target are encrypted. The drivers do not say, and behind a pooler the server
//! would describe the pooler's connection.

use super::credentials::Credentials;
use super::tls_mode;
use crate::config::{Address, Target, TlsMode};
use crate::sample::{Encryption, OutageReason};
use crate::source::{Connection, Limits};

/// Holds provided that a login with the target's own URL succeeds. It may cost a login of its own.
pub async fn encryption(target: &Target) -> Option<Encryption> {
    if matches!(target.url.address, Address::Socket(_)) {
        return Some(Encryption::Socket);
    }
    let credentials = Credentials::of(target, true).await.ok()?;
    match tls_mode(&credentials.url).ok()? {
        TlsMode::Disable => Some(Encryption::Disabled),
        TlsMode::Require => Some(Encryption::Unverified),
        TlsMode::VerifyCa | TlsMode::VerifyFull => Some(Encryption::Verified),
        TlsMode::Prefer => {
            let mut insisting = target.clone();
            insisting.url.tls.mode = Some(TlsMode::Require);
            let login = Connection::open(&insisting, None, Limits::FAST);
            match Limits::FAST.bound(login).await {
                Ok(connection) => {
                    connection.close().await;
                    Some(Encryption::Unverified)
                }
                Err(outage) if outage.reason == OutageReason::Certificate => {
                    Some(Encryption::NotOffered)
                }
                Err(_) => None,
            }
        }
    }
}
