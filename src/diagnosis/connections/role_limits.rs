//! The connection limits of roles and accounts, and the statements that set them.

use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::diagnosis::Context;
use crate::diagnosis::cluster::other_servers;
use crate::report::Action;
use crate::sample::{Account, Collector, Engine, Role, Sample, providers};

const MAX_USERS: usize = 1000;

/// A MySQL user may have several accounts. Its limit is their sum, and none if any has none.
pub fn by_user(sample: &Sample) -> BTreeMap<&str, Option<u64>> {
    let mut limits = BTreeMap::new();
    for account in accounts(sample) {
        let sum = limits.entry(account.user.as_str()).or_insert(Some(0_u64));
        *sum = sum
            .zip(account.connection_limit)
            .map(|(sum, limit)| sum.saturating_add(limit));
    }
    limits
}

pub fn accounts(sample: &Sample) -> &[Account] {
    sample.slow.accounts.as_deref().unwrap_or_default()
}

/// The most connections that each user has been seen to hold at once.
#[derive(Default)]
pub struct Peaks(BTreeMap<CompactString, u64>);

impl Peaks {
    pub fn measure(&mut self, sample: &Sample) -> BTreeMap<CompactString, u64> {
        let mut now: BTreeMap<&str, u64> = BTreeMap::new();
        for session in sample
            .sessions
            .iter()
            .filter(|one| one.id.connection().is_some())
        {
            *now.entry(&session.user).or_default() += 1;
        }
        for ours in &sample.resting_monitors {
            *now.entry(&ours.user).or_default() += ours.connections;
        }
        if self.0.len() > MAX_USERS {
            self.0.retain(|user, _| now.contains_key(user.as_str()));
        }
        for (user, held) in now {
            let peak = self.0.entry(user.into()).or_default();
            *peak = held.max(*peak);
        }
        self.0.clone()
    }
}

/// On this server or another of its cluster, since a limit is replicated.
pub fn peak(context: &Context<'_>, user: &str) -> u64 {
    let peers = other_servers(context).map(|peer| &peer.measures);
    let peaks = peers
        .chain([context.measures])
        .filter_map(|of| of.peak_connections.get(user));
    peaks.copied().max().unwrap_or(0)
}

/// Holds `user` to `limit` connections in all. Nothing if it is held to that already, or could be locked out.
pub fn set(context: &Context<'_>, user: &str, limit: u64, effect: &str) -> Vec<Action> {
    let sample = context.sample;
    let unknown = Account {
        user: user.to_owned(),
        ..Account::default()
    };
    let mut own = Vec::from_iter(
        accounts(sample)
            .iter()
            .filter(|account| account.user == user),
    );
    // A name that the server's own list lacks cannot log in.
    own.extend(sample.slow.accounts.is_none().then_some(&unknown));
    let (each, peak) = (limit / own.len().max(1) as u64, peak(context, user));
    // A replica cannot tell what its primary needs, and a change made on it makes the two differ.
    let knows_its_use =
        sample.server.role == Role::Primary && sample.coverage.sees(Collector::Sessions);
    if !knows_its_use || each <= peak || providers::owns_account(user) {
        return Vec::new();
    }
    // MySQL would hold an administrator to it too, in the very incident in which one has to log in.
    own.retain(|account| {
        account.connection_limit.is_none_or(|limit| limit > each)
            && !(account.is_administrator && context.engine() == Engine::MySql)
    });
    (own.into_iter())
        .map(|account| context.advisor().limit_connections(account, each, effect))
        .collect()
}

/// A limit for a role whose needs are unknown: it only keeps that one role from taking every slot.
pub fn leaving_room(context: &Context<'_>, user: &str, usable: u64) -> Option<u64> {
    let peak = peak(context, user);
    let limit = (usable - usable / 4).max(peak + peak / 10 + 1);
    (limit < usable).then_some(limit)
}
