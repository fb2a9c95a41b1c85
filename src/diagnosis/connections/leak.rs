//! `connection_leak`: an application's connections keep rising through `leak_window`, and its work does not.

use std::collections::BTreeMap;
use std::time::Duration;

use super::applications::{Application, Holding, follow};
use super::load::mean;
use crate::config::Threshold;
use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Collector, Session};

const LEAK_WINDOW: Threshold = Threshold::seconds("leak_window", 30 * 60);

diagnosis! {
    kind: ConnectionLeak,
    thresholds: [LEAK_WINDOW],
    collectors: [Sessions],
    labels: ObjectAndApplication,
    prevention: "Close each connection on every path, errors included, and give the role a connection limit.",
    detector: ConnectionLeak::default(),
}

/// The window is cut into parts, and the fewest connections of each must be above those of the one before.
/// A pool that fills and stays shows a flat part; connections that come and go do not move the fewest.
const PARTS: usize = 4;
/// Growth is put down to work if the connections in use have grown by this share of it.
const WORK_RATIO: f64 = 0.25;
/// MySQL gives idle time in whole seconds.
const RECENT_USE_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct ConnectionLeak(BTreeMap<Application, Track>);

#[derive(Default)]
struct Track {
    readings: Window<Reading>,
    is_leaking: bool,
}

#[derive(Clone, Copy)]
struct Reading {
    open: u64,
    in_use: u64,
}

struct Growth {
    from: u64,
    to: u64,
    seconds: f64,
}

impl Detector for ConnectionLeak {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        if !context.sample.coverage.sees(Collector::Sessions) {
            return;
        }
        let span = Duration::try_from_secs_f64(context.target.thresholds.get(LEAK_WINDOW))
            .unwrap_or(Duration::MAX);
        let is_recent = |idle| idle < RECENT_USE_SECONDS;
        let is_in_use =
            |one: &Session| one.state.is_running() || one.idle_seconds.is_some_and(is_recent);
        let holdings = context.applications.direct();
        follow(&mut self.0, holdings, |holding, track| {
            let (open, in_use) = (holding.sessions.len() as u64, holding.count(is_in_use));
            (track.readings).push(context.sample.taken, Reading { open, in_use }, span);
            if let Some(growth) = track.leak(span) {
                out.findings.push(finding(context, holding, &growth));
            }
        });
    }
}

impl Track {
    fn leak(&mut self, span: Duration) -> Option<Growth> {
        let was_leaking = std::mem::take(&mut self.is_leaking);
        let is_whole = self.readings.covers(span);
        let (oldest, latest, seconds) = self.readings.ends().filter(|_| is_whole)?;
        let (began, _) = self.readings.iter().next()?;
        let mut parts = [const { Vec::new() }; PARTS];
        for (moment, reading) in self.readings.iter() {
            let position = (moment.seconds_since(*began) / seconds * PARTS as f64) as usize;
            parts.get_mut(position.min(PARTS - 1))?.push(*reading);
        }
        let floors: Option<Vec<u64>> = parts
            .iter()
            .map(|part| part.iter().map(|reading| reading.open).min())
            .chain([Some(latest.open)])
            .collect();
        let floors = floors?;
        let steps = || floors.iter().zip(floors.iter().skip(1));
        // Once found, a leak may pause for one part.
        let is_rising = steps().all(|(earlier, later)| earlier <= later)
            && steps().filter(|(earlier, later)| earlier == later).count()
                <= usize::from(was_leaking);
        let work = |part: Option<&Vec<Reading>>| {
            mean(part.into_iter().flatten().map(|reading| reading.in_use))
        };
        let gained = latest.open.saturating_sub(oldest.open) as f64;
        self.is_leaking = is_rising
            && gained > 0.0
            && work(parts.last()) - work(parts.first()) < gained * WORK_RATIO;
        self.is_leaking.then_some(Growth {
            from: oldest.open,
            to: latest.open,
            seconds,
        })
    }
}

#[derive(serde::Serialize)]
struct LeakEvidence {
    connections_before: u64,
    connections: u64,
    seconds: f64,
    connections_per_hour: f64,
    seconds_to_limit: Option<f64>,
}

fn finding(context: &Context<'_>, holding: &Holding<'_>, growth: &Growth) -> Finding {
    let per_second = growth.to.saturating_sub(growth.from) as f64 / growth.seconds;
    let sample = context.sample;
    let seconds_to_limit = sample
        .connections_limit
        .zip(sample.connections_used)
        .map(|(limit, used)| (limit.saturating_sub(used) as f64 / per_second).round());
    Finding {
        summary: format!(
            "The connections of {} have risen steadily from {} to {} in {}, with no rise in work{}.",
            holding.application.who(),
            growth.from,
            growth.to,
            human::duration(growth.seconds),
            human::optional(seconds_to_limit, |seconds| format!(
                "; at this rate every slot is taken in {}",
                human::duration(seconds)
            ))
        ),
        culprits: context.culprits(holding.longest_idle_first()),
        evidence: Evidence::of(LeakEvidence {
            connections_before: growth.from,
            connections: growth.to,
            seconds: growth.seconds.round(),
            connections_per_hour: (per_second * 3600.0).round(),
            seconds_to_limit,
        }),
        remedy: "Some path through the code takes a connection and never closes it, often after an error; the longest idle sessions \
                 show from which host. A restart of the application buys time, and a connection limit on its role shields the others."
            .to_owned(),
        ..context.finding(Kind::ConnectionLeak, Level::Warning, &holding.application.key())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Moment;

    /// Over an hour of polls, with a window of 30 minutes.
    fn ever_leaks(open_and_in_use: impl Fn(u64) -> (u64, u64)) -> bool {
        let (mut track, span) = (Track::default(), Duration::from_secs(1800));
        (0..3600).any(|second| {
            let now = Moment {
                monotonic_seconds: second as f64,
                ..Moment::default()
            };
            let (open, in_use) = open_and_in_use(second);
            track.readings.push(now, Reading { open, in_use }, span);
            track.leak(span).is_some()
        })
    }

    #[test]
    fn a_slow_leak_shows_through_passing_connections() {
        assert!(ever_leaks(|second| (10 + second / 300, 2)));
        assert!(ever_leaks(|second| (10 + second / 60 + second % 7, 2)));
    }

    #[test]
    fn filling_recycling_and_more_work_are_no_leak() {
        assert!(!ever_leaks(|second| ((second / 10).min(50), 2)));
        assert!(!ever_leaks(|second| (10 + second % 600 / 20, 2)));
        assert!(!ever_leaks(|second| (10 + second / 60, 5 + second / 90)));
    }
}
