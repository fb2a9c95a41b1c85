//! `connection_churn`: connections are opened for one request and closed again.

use std::collections::VecDeque;

use super::applications::by_application;
use super::load::{OthersCount, since_previous};
use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human::to_milliseconds as rounded;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Engine, Moment, Session, SessionId};

diagnosis! {
    kind: ConnectionChurn,
    collectors: [Sessions],
    metrics: {
        OPENED: Counter "connections_opened_total" [] "Connections opened by others since watching began.";
        OPENED_RATE: Gauge "new_connections_per_second" [] "Connections opened by others each second, over the window.";
    },
    labels: ObjectAndApplication,
    prevention: "Keep connections in a pool, or put a pooler in front of the server.",
    detector: ConnectionChurn::default(),
}

/// Needed in both halves of the window, so that one burst is no churn. Half of it keeps the finding open.
const MIN_PER_SECOND: f64 = 10.0;
const MAX_SIGHTINGS_KEPT: usize = 200;
/// Fewer short-lived sessions than this support no estimate.
const MIN_SIGHTINGS: f64 = 4.0;

#[derive(Default)]
pub struct ConnectionChurn {
    logins: OthersCount,
    totals: Totals,
    window: Window<Totals>,
    /// The sessions that the poll before was the first to see.
    newcomers: Vec<SessionId>,
    /// Sessions that only one poll saw, the latest last.
    sightings: VecDeque<(Moment, Session)>,
    is_open: bool,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    polls: f64,
    /// As the server counts them, or else as many as the polls have seen.
    opened: f64,
    sightings: f64,
    sighted_age_seconds: f64,
}

impl Totals {
    fn since(self, earlier: Self) -> Self {
        Self {
            polls: self.polls - earlier.polls,
            opened: self.opened - earlier.opened,
            sightings: self.sightings - earlier.sightings,
            sighted_age_seconds: self.sighted_age_seconds - earlier.sighted_age_seconds,
        }
    }

    fn has_many_sightings(self) -> bool {
        self.sightings >= MIN_SIGHTINGS.max(self.polls / 4.0)
    }

    /// With no counter, Little's law gives the rate from how many short-lived sessions a poll finds, and how
    /// old they are: on average it finds them half-way through their lives.
    fn per_second(self, seconds: f64, is_counted: bool) -> f64 {
        let seen = self.opened / seconds;
        if is_counted || !self.has_many_sightings() || self.sighted_age_seconds <= 0.0 {
            return seen;
        }
        let lifetime_seconds = 2.0 * self.sighted_age_seconds / self.sightings;
        seen.max(self.sightings / self.polls / lifetime_seconds)
    }
}

impl Detector for ConnectionChurn {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let sample = context.sample;
        let logins = sample.traffic.logins_total;
        // Absorbing churn is what a pooler is for.
        if context.engine() == Engine::PgBouncer || logins.or(sample.connections_used).is_none() {
            return;
        }
        self.follow_sessions(context);
        let own = since_previous(context, |traffic| traffic.own_logins_total);
        let opened_total = logins.map(|total| self.logins.advance(total, own));
        let seen_total = self.totals.opened + self.newcomers.len() as f64;
        self.totals.opened = opened_total.map_or(seen_total, |total| total as f64);
        self.totals.polls += 1.0;
        let span = context.target.settings.window;
        self.window.push(sample.counted(), self.totals, span);
        out.add(&OPENED, &[], opened_total);

        let is_counted = logins.is_some();
        let Some((oldest, latest, seconds)) = self.window.ends() else {
            return;
        };
        let whole = latest.since(*oldest);
        let rate = whole.per_second(seconds, is_counted);
        out.add(&OPENED_RATE, &[], rounded(rate));
        // A pool that fills, or is replaced in a deploy, opens about as many as it keeps.
        let turns_over = whole.has_many_sightings()
            || rate * seconds >= 2.0 * sample.connections_used.unwrap_or(0) as f64;
        self.is_open = if self.is_open {
            rate >= MIN_PER_SECOND / 2.0
        } else {
            self.window.covers(span) && turns_over && self.is_steady(is_counted) == Some(true)
        };
        if self.is_open {
            out.findings.push(self.finding(context, rate, is_counted));
        }
    }
}

#[derive(serde::Serialize)]
struct ChurnEvidence {
    new_connections_per_second: f64,
    estimated: bool,
    transactions_per_second: Option<f64>,
    short_lived_sessions_seen: usize,
}

impl ConnectionChurn {
    fn follow_sessions(&mut self, context: &Context<'_>) {
        let sample = context.sample;
        let newcomers = std::mem::take(&mut self.newcomers);
        let Some(previous) = context.previous else {
            return;
        };
        let gone = newcomers.iter().filter(|id| !sample.sessions.contains(id));
        for session in gone.filter_map(|id| previous.sessions.get(id)) {
            self.totals.sightings += 1.0;
            self.totals.sighted_age_seconds += session.connected_seconds.unwrap_or(0.0);
            self.sightings.push_back((previous.taken, session.clone()));
        }
        let span_seconds = context.target.settings.window.as_secs_f64();
        self.sightings
            .drain(..self.sightings.len().saturating_sub(MAX_SIGHTINGS_KEPT));
        self.sightings
            .retain(|(seen, _)| sample.taken.seconds_since(*seen) <= span_seconds);
        self.newcomers = (sample.sessions.not_among(&previous.sessions))
            .filter(|one| one.is_client() && one.id.connection().is_some())
            .map(|session| session.id.clone())
            .collect();
    }

    fn is_steady(&self, is_counted: bool) -> Option<bool> {
        let [first, middle, last] = self.window.first_middle_last()?;
        let is_fast = |(began, earlier): &(Moment, Totals), (ended, later): &(Moment, Totals)| {
            later
                .since(*earlier)
                .per_second(ended.seconds_since(*began), is_counted)
                >= MIN_PER_SECOND
        };
        Some(is_fast(first, middle) && is_fast(middle, last))
    }

    fn finding(&self, context: &Context<'_>, rate: f64, is_counted: bool) -> Finding {
        let transactions_per_second = context.measures.connections.transactions_per_second;
        let sighted = by_application(self.sightings.iter().rev().map(|(_, session)| session));
        let likeliest = sighted.first();
        Finding {
            summary: format!(
                "{} {rate:.0} connections are opened each second; {}.",
                if is_counted { "About" } else { "An estimated" },
                likeliest.map_or("none lived long enough for a poll to see whose it was".to_owned(), |holding| {
                    format!("of the short-lived ones that were seen, most belong to {}", holding.application.who())
                })
            ),
            culprits: context.culprits(likeliest.into_iter().flat_map(|holding| holding.sessions.iter().copied())),
            evidence: Evidence::of(ChurnEvidence {
                new_connections_per_second: rounded(rate),
                estimated: !is_counted,
                transactions_per_second: transactions_per_second.map(rounded),
                short_lived_sessions_seen: self.sightings.len(),
            }),
            remedy: "Each login costs a handshake, and on PostgreSQL a process. Use a pool. For serverless functions, put a pooler \
                     in front, and open one connection for each instance, outside the handler."
                .to_owned(),
            ..context.finding(Kind::ConnectionChurn, Level::Warning, "")
        }
    }
}
