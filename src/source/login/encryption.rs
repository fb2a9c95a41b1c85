//! Whether our connections to a target are encrypted. The drivers do not say, and behind a pooler the server
//! would describe the pooler's connection.

use super::credentials::Credentials;
use super::tls::TlsPlan;
use crate::config::{Address, Target, TlsMode};
use crate::sample::{Encryption, OutageReason};
use crate::source::Limits;

/// Holds provided that a login with the target's own URL succeeds. It may cost a login of its own.
pub async fn encryption(target: &Target) -> Option<Encryption> {
    if matches!(target.url.address, Address::Socket(_)) {
        return Some(Encryption::Socket);
    }
    let credentials = Credentials::of(target, true).await.ok()?;
    let mut plan = TlsPlan::of(&credentials.url).await.ok()?;
    let if_encrypted = match plan.mode {
        TlsMode::Disable => Encryption::Disabled,
        TlsMode::Prefer | TlsMode::Require => Encryption::Unverified,
        TlsMode::VerifyCa | TlsMode::VerifyFull => Encryption::Verified,
    };
    if !plan.is_optional {
        return Some(if_encrypted);
    }
    plan.is_optional = false;
    match Limits::FAST
        .bound(super::log_in(&credentials, &plan, None))
        .await
    {
        Ok(connection) => {
            connection.close().await;
            Some(if_encrypted)
        }
        Err(outage) if outage.reason == OutageReason::Certificate => Some(Encryption::NotOffered),
        Err(outage) => outage
            .detail
            .contains("pg_hba.conf")
            .then_some(Encryption::NotAdmitted),
    }
}
