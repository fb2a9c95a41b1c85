//! `target_down`: a poll got no answer, and why.

use crate::config::Target;
use crate::diagnosis::context::blank_finding;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Moment, Outage, OutageReason};

diagnosis! {
    kind: TargetDown,
    collectors: [],
    labels: ObjectAndApplication,
    prevention: "Compare the server's log with the times above. If logins were refused for want of slots, size the \
        pools so that some stay free.",
    // With no sample there is no context: `finding` is called instead.
    detector: |_: &Context<'_>, _: &mut Output| (),
}

#[derive(serde::Serialize)]
struct OutageEvidence<'a> {
    reason: OutageReason,
    error: &'a str,
}

pub fn finding(target: &Target, outage: &Outage, now: Moment) -> Finding {
    Finding {
        summary: format!(
            "Cannot watch {}: {}.",
            target.url,
            outage.to_string().trim_end_matches('.')
        ),
        evidence: Evidence::of(OutageEvidence {
            reason: outage.reason,
            error: &outage.detail,
        }),
        remedy: remedy(outage.reason).to_owned(),
        ..blank_finding(target, now, Kind::TargetDown, Level::Critical, "")
    }
}

fn remedy(reason: OutageReason) -> &'static str {
    match reason {
        OutageReason::Refused => "Check that the server runs, and the URL's host and port.",
        OutageReason::TimedOut => {
            "The server hangs or is overloaded, or a firewall drops the traffic. Whatever was wrong before may still be."
        }
        OutageReason::PasswordRejected => {
            "Check the user, its password, and that the account may log in from this host. A password file is read again for each attempt."
        }
        OutageReason::Certificate => {
            "The message says what failed. Certificate files are read again for each attempt."
        }
        OutageReason::TooManyConnections => {
            "Every slot is taken, so applications are being refused too. Log in as an administrator, for whom slots are reserved, and see who holds them."
        }
        OutageReason::LoginRefused => {
            "The server's message says why. It may still be starting, or may not admit this user, host or database."
        }
        OutageReason::ConnectionLost => {
            "The server, or something on the way to it, closed the connection. Look for a restart or a failover."
        }
        OutageReason::Unreachable => "Check the URL's host name or socket path, and the network.",
        OutageReason::Misconfigured => "Fix this on the machine where dbtriage runs.",
    }
}
