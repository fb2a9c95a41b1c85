//! How busy a target is: running sessions by what they wait on, their mean, and transactions per second.

use strum::IntoEnumIterator;

use crate::diagnosis::Context;
use crate::diagnosis::window::Window;
use crate::report::Measures;
use crate::sample::{Collector, Engine, Session, SessionState, Traffic, WaitKind};

/// Behind a pooler our logins never reach the server's counter, and must not be owed for ever.
const MAX_OWED: u64 = 100;

/// A server's counter since we began to watch, less our own part, which the server may count late.
#[derive(Default)]
pub struct OthersCount {
    latest: Option<u64>,
    owed: u64,
    total: u64,
}

impl OthersCount {
    pub fn advance(&mut self, reading: u64, own_since_last: u64) -> u64 {
        if let Some(earlier) = self.latest.replace(reading) {
            let gain = reading.saturating_sub(earlier);
            let owed = self.owed.saturating_add(own_since_last);
            self.total = self.total.saturating_add(gain.saturating_sub(owed));
            self.owed = owed.saturating_sub(gain).min(MAX_OWED);
        }
        self.total
    }
}

pub fn since_previous(context: &Context<'_>, total: fn(&Traffic) -> u64) -> u64 {
    context.previous.map_or(0, |previous| {
        total(&context.sample.traffic).saturating_sub(total(&previous.traffic))
    })
}

/// `None` for a session that is not running.
pub fn wait_kind(session: &Session) -> Option<WaitKind> {
    match session.state {
        SessionState::Waiting => Some(WaitKind::Lock),
        SessionState::Active | SessionState::RollingBack => Some(session.wait),
        SessionState::Committing => Some(WaitKind::Other),
        SessionState::Idle | SessionState::IdleInTransaction | SessionState::Prepared => None,
    }
}

pub fn mean(values: impl Iterator<Item = u64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), one| (sum + one as f64, count + 1));
    sum / f64::from(count.max(1))
}

#[derive(Default)]
pub struct Load {
    active: Window<u64>,
    transactions: Window<u64>,
    others: OthersCount,
    /// MySQL's counter changes its meaning when an instrument is switched.
    was_exact: bool,
}

impl Load {
    pub fn measure(&mut self, context: &Context<'_>, out: &mut Measures) {
        let (sample, span) = (context.sample, context.target.settings.window);
        let measures = &mut out.connections;
        if sample.coverage.sees(Collector::Sessions) && context.engine() != Engine::PgBouncer {
            measures.active = WaitKind::iter().map(|kind| (kind, 0)).collect();
            for kind in sample.clients().filter_map(wait_kind) {
                *measures.active.entry(kind).or_default() += 1;
            }
            self.active
                .push(sample.taken, measures.active.values().sum(), span);
            measures.mean_active_sessions =
                Some(mean(self.active.iter().map(|(_, active)| *active)));
        }
        let Some(reading) = sample.traffic.transactions_total else {
            return;
        };
        let is_exact = !sample.traffic.counts_only_explicit_transactions;
        if std::mem::replace(&mut self.was_exact, is_exact) != is_exact {
            self.others.latest = None;
        }
        let own = since_previous(context, |traffic| traffic.own_transactions_total);
        let total = self.others.advance(reading, own);
        self.transactions.push(sample.counted(), total, span);
        measures.transactions_total = Some(total);
        measures.transactions_per_second = self
            .transactions
            .ends()
            .map(|(oldest, latest, seconds)| latest.saturating_sub(*oldest) as f64 / seconds);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_part_is_left_out_even_if_counted_late_and_a_reset_lowers_nothing() {
        let mut count = OthersCount::default();
        let totals = [(100, 0), (100, 30), (135, 0), (2, 0), (5, 1)]
            .map(|(reading, own)| count.advance(reading, own));
        assert_eq!(totals, [0, 0, 5, 5, 7]);
    }
}
