//! The other database servers of a target's `cluster`.

use super::Context;
use super::advice::Advisor;
use crate::config::Target;
use crate::report::{self, Report};
use crate::sample::{Sample, Session};

/// A server that answered its latest poll.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub target: &'a Target,
    pub sample: &'a Sample,
}

impl<'a> Member<'a> {
    pub fn own(context: &Context<'a>) -> Self {
        Self {
            target: context.target,
            sample: context.sample,
        }
    }

    pub fn of(report: &'a Report) -> Option<Self> {
        Some(Self {
            target: &report.target,
            sample: report.sample.as_ref().ok()?,
        })
    }

    pub fn advisor(self) -> Advisor<'a> {
        Advisor {
            target: self.target,
            server: &self.sample.server,
        }
    }

    pub fn shown(self, session: &Session) -> report::Session {
        report::Session::new(self.target, session, None)
    }
}

/// Those that are down included; poolers, and second names for this very server, left out.
pub fn other_servers<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a Report> + use<'a> {
    let (engine, identity) = (context.target.url.engine, &context.sample.server.identity);
    context.peers.iter().map(AsRef::as_ref).filter(move |peer| {
        peer.target.url.engine == engine
            && Member::of(peer).is_none_or(|member| member.sample.server.identity != *identity)
    })
}

/// The id of a peer's `target_down`, unless that is only about our own login.
pub fn outage_of(peer: &Report) -> Option<String> {
    use crate::sample::OutageReason::{ConnectionLost, Refused, TimedOut, Unreachable};
    let is_gone = matches!(
        peer.sample.as_ref().err()?.reason,
        Refused | TimedOut | Unreachable | ConnectionLost
    );
    Some(peer.findings.first().filter(|_| is_gone)?.id.clone())
}
