//! The sessions, prepared transactions, slots and standbys that hold the xmin horizon, and what releases each.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Cause;
use crate::diagnosis::Context;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::diagnosis::replication::slots;
use crate::report::{self, Action};
use crate::sample::{
    Horizon, Purpose, Role, Session, SessionId, SessionKind, SessionState, Slot, Xid,
};

pub struct Holder<'a> {
    pub cause: Cause,
    pub xid: Xid,
    /// For a slot, its consumer.
    pub session: Option<&'a Session>,
    pub slot: Option<&'a Slot>,
    pub aurora_reader: Option<&'a str>,
}

/// Oldest first. Every new snapshot takes the oldest running transaction's id as its `xmin`, so passing queries and
/// standbys that merely mirror that transaction are left out.
pub fn holders<'a>(context: &Context<'a>, horizon: &'a Horizon) -> Vec<Holder<'a>> {
    let sessions = &context.sample.sessions;
    let owners: HashMap<u32, &Session> = sessions
        .iter()
        .filter_map(|session| Some((session.xid?.id, session)))
        .collect();
    let window_seconds = context.target.settings.window.as_secs_f64();
    let is_own = |xmin: &Xid, held_seconds: Option<f64>| {
        owners.get(&xmin.id).is_none_or(|owner| {
            let owners_seconds = owner.transaction_seconds().unwrap_or(window_seconds);
            held_seconds.is_some_and(|seconds| seconds >= owners_seconds.min(window_seconds))
        })
    };
    let of_session = |session: &'a Session| {
        let is_among = |pids: &[u64]| session.id.connection().is_some_and(|id| pids.contains(&id));
        let cause = match session.state {
            _ if session.kind == SessionKind::Monitor || is_among(&horizon.vacuums) => return None,
            SessionState::Prepared => Cause::PreparedTransaction,
            // One that is in a database decodes it, with snapshots of its own.
            _ if is_among(&horizon.wal_senders) && session.database.is_empty() => Cause::Standby,
            _ => Cause::Session,
        };
        let xmin = session
            .xmin
            .filter(|xmin| is_own(xmin, session.transaction_seconds()));
        Some(Holder {
            cause,
            xid: older(session.xid, xmin)?,
            session: Some(session),
            slot: None,
            aurora_reader: None,
        })
    };
    let of_slot = |slot: &'a Slot| {
        let is_fed_back = slot.consumer.is_some() && slot.database.is_none();
        Some(Holder {
            cause: if is_fed_back {
                Cause::Standby
            } else {
                Cause::ReplicationSlot
            },
            xid: older(slot.xmin, slot.catalog_xmin)
                .filter(|xmin| slot.consumer.is_none() || is_own(xmin, None))?,
            session: slot
                .consumer
                .and_then(|pid| sessions.get(&SessionId::Connection(pid))),
            slot: Some(slot),
            aurora_reader: None,
        })
    };
    let mut holders = Vec::from_iter(sessions.iter().filter_map(of_session));
    holders.extend(horizon.slots.iter().filter_map(of_slot));
    holders.extend(horizon.aurora_readers.iter().filter_map(|reader| {
        Some(Holder {
            cause: Cause::Standby,
            xid: reader
                .xmin
                .filter(|xmin| !reader.is_silent && is_own(xmin, None))?,
            session: None,
            slot: None,
            aurora_reader: Some(&reader.instance),
        })
    }));
    holders.sort_by_key(|one| (Reverse(one.xid.age), one.own_xid() != Some(one.xid)));
    holders
}

fn older(a: Option<Xid>, b: Option<Xid>) -> Option<Xid> {
    a.into_iter().chain(b).max_by_key(|xid| xid.age)
}

impl Holder<'_> {
    fn own_xid(&self) -> Option<Xid> {
        self.session?.xid
    }

    pub fn keeps_only_catalogs(&self) -> bool {
        self.slot.is_some_and(|slot| slot.xmin != Some(self.xid))
    }

    /// A snapshot alone keeps rows in its own database only.
    pub fn only_database(&self) -> Option<&str> {
        let session = self.session.filter(|_| self.cause == Cause::Session)?;
        session.xid.is_none().then_some(&session.database)
    }

    /// The sessions on watched standbys whose snapshot is the one fed back.
    fn standby_sessions<'a>(&self, context: &Context<'a>) -> Vec<(Member<'a>, &'a Session)> {
        let standbys = other_servers(context)
            .filter_map(Member::of)
            .filter(|peer| {
                self.cause == Cause::Standby && peer.sample.server.role == Role::Replica
            });
        standbys
            .flat_map(|peer| peer.sample.logged_in().map(move |session| (peer, session)))
            .filter(|(_, session)| session.xmin.is_some_and(|xmin| xmin.id == self.xid.id))
            .collect()
    }

    pub fn culprits(&self, context: &Context<'_>) -> Vec<report::Session> {
        let behind = self.standby_sessions(context).into_iter();
        let mut shown = context.culprits(self.session);
        shown.extend(
            self.slot
                .map(|slot| shown_slot(context, slot, self.session)),
        );
        shown.extend(self.aurora_reader.map(|name| shown_reader(context, name)));
        if self.cause == Cause::ReplicationSlot {
            shown.reverse();
        }
        behind
            .map(|(peer, session)| peer.shown(session))
            .chain(shown)
            .collect()
    }

    pub fn actions(&self, context: &Context<'_>) -> Vec<Action> {
        let stop = |member: Member<'_>, session: &Session| {
            let advisor = member.advisor();
            let gain = "vacuum goes on once its transaction has ended";
            let cancel = advisor.cancel(session, gain);
            cancel
                .into_iter()
                .chain(advisor.end(session))
                .collect::<Vec<_>>()
        };
        match (self.cause, self.slot, self.session) {
            (Cause::Standby, ..) => {
                let behind = self.standby_sessions(context).into_iter().take(MAX_ENDED);
                behind
                    .flat_map(|(peer, session)| stop(peer, session))
                    .collect()
            }
            (_, Some(slot), _)
                if slot.consumer.is_none() && slots::is_abandoned(context, &slot.name) =>
            {
                vec![context.advisor().drop_slot(&slot.name)]
            }
            (_, None, Some(session)) => stop(Member::own(context), session),
            _ => Vec::new(),
        }
    }
}

fn shown_slot(context: &Context<'_>, slot: &Slot, consumer: Option<&Session>) -> report::Session {
    let unused = Session::new(SessionId::Connection(0), SessionState::Idle);
    report::Session {
        id: format!("slot:{}", slot.name).into(),
        database: slot.database.as_ref().map(Into::into),
        statement: None,
        ..context.shown(consumer.unwrap_or(&unused))
    }
}

fn shown_reader(context: &Context<'_>, instance: &str) -> report::Session {
    report::Session {
        id: format!("reader:{instance}").into(),
        purpose: Purpose::Replication,
        ..context.shown(&Session::new(
            SessionId::Connection(0),
            SessionState::Active,
        ))
    }
}
