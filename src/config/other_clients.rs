//! The URL parameters of other drivers and of frameworks, by their plain names.

use super::tls::{TlsMode, switch};

/// Parts of the names of those that concern only the other client: its pool, its time-outs, its types.
const IGNORED_PARTS: &str = "timeout pool cache keepalive prep batch charset encoding collation timezone reconnect \
    statement retry retries lifetime compress";

const IGNORED: &str = "options schema currentschema searchpath pgbouncer supa workaround connectionlimit maxconns \
    minconns maxconnections targetsessionattrs targetservertype loadbalancehosts fallbackapplicationname \
    sslsni sslcompression sslnegotiation sslmaxprotocolversion uselibpqcompat gsslib gssdelegation krbsrvname \
    minprotocolversion maxprotocolversion binaryparameters defaultqueryexecmode serverversion stringtype loglevel \
    allowpublickeyretrieval getserverpublickey allownativepasswords allowcleartextpasswords parsetime loc \
    interpolateparams allowmultiqueries useunicode zerodatetimebehavior uselegacydatetimecode tinyint1isbit \
    createdatabaseifnotexist permitmysqlscheme autocommit sqlmode initcommand localinfile binaryprefix readonly \
    datestrings supportbignumbers bignumberstrings decimalnumbers waitforconnections queuelimit connmaxage \
    connhealthchecks atomicrequests advisorylocks reapingfrequency programname";

pub fn is_ignored(name: &str) -> bool {
    IGNORED.split(' ').any(|known| known == name)
        || IGNORED_PARTS.split(' ').any(|part| name.contains(part))
            && !name.contains("ssl")
            && !name.contains("tls")
}

/// The mode that a switch asks for at least, if `name` is one and `value` makes sense for it.
pub fn tls_switch(name: &str, value: &str) -> Option<TlsMode> {
    use TlsMode::{Disable, Prefer, Require, VerifyCa, VerifyFull};
    let (on, off) = match (name, value.replace(' ', "").as_str()) {
        ("ssl", r#"{"rejectUnauthorized":true}"#) | ("sslaccept", "strict") => {
            return Some(VerifyFull);
        }
        ("ssl", r#"{"rejectUnauthorized":false}"#) | ("sslaccept", "accept_invalid_certs") => {
            return Some(Require);
        }
        ("ssl", mode) if switch(mode).is_none() => return mode.parse().ok(),
        ("ssl" | "usessl", _) => (Require, Disable),
        ("requiressl", _) => (Require, Prefer),
        ("ssldisabled", _) => (Disable, Prefer),
        ("verifyservercertificate" | "sslverifycert", _) => (VerifyCa, Prefer),
        ("sslverifyidentity" | "sslverifyservercert", _) => (VerifyFull, Prefer),
        _ => return None,
    };
    Some(if switch(value)? { on } else { off })
}
