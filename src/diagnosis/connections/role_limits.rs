//! The connection limits of roles and accounts, and the statements that set them.

use std::collections::BTreeMap;

use crate::diagnosis::Context;
use crate::report::Action;
use crate::sample::{Account, Sample};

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

/// Holds `user` to `limit` connections in all; nothing if it is held to that already.
pub fn set(context: &Context<'_>, user: &str, limit: u64, effect: &str) -> Vec<Action> {
    let own: Vec<&Account> = accounts(context.sample)
        .iter()
        .filter(|account| account.user == user)
        .collect();
    // To MySQL, 0 means no limit.
    let each = (limit / own.len().max(1) as u64).max(1);
    let unknown = Account::default();
    let mut accounts = if own.is_empty() { vec![&unknown] } else { own };
    accounts.retain(|account| account.connection_limit.is_none_or(|limit| limit > each));
    let advisor = context.advisor();
    (accounts.into_iter())
        .map(|account| advisor.limit_connections(user, account, each, effect))
        .collect()
}

/// A limit for a role whose needs are unknown: it only keeps that one role from taking every slot.
pub fn leaving_room(usable: u64) -> u64 {
    (usable - usable / 4).max(1)
}
