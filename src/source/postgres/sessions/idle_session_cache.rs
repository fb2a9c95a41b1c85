//! Backends with nothing going on are remembered from poll to poll, so that the server sends only the others.

use tokio::time::Instant;

use super::shared_names::SharedNames;
use super::{Backend, RestingMonitor};
use crate::config::Target;
use crate::source::{Row, Rows, Sql};

/// As an SQL value for `changed_since`: leave no backend out.
const ALWAYS: Sql = Sql::constant("'-infinity'");
/// A backend reports its counters a little after its work.
const SLEEP_READINGS: u32 = 2;

#[derive(Default)]
pub struct IdleSessionCache {
    latest: Option<Reading>,
    /// As of the latest reading, in the order of their pids.
    backends: Vec<Backend>,
    monitors: Vec<RestingMonitor>,
}

struct Reading {
    /// By the server's clock, as an SQL value and as a number.
    read_at: Sql,
    read_at_seconds: f64,
    received_at: Instant,
    /// When no backend was last left out.
    whole_at: Instant,
    /// As the server listed them.
    pids: String,
    /// How many in a row, up to this one, had no news.
    unchanged_readings: u32,
}

impl IdleSessionCache {
    /// Now and then everyone is read anew, since a role can be renamed under an idle session. A server at rest is
    /// spared that while the names stay as they are.
    pub fn expire(&mut self, target: &Target, names: &SharedNames) {
        let have_slept = self.have_slept();
        self.latest.take_if(|latest| {
            latest.whole_at.elapsed() >= target.settings.slow_interval
                && (!have_slept || names.have_changed_since(latest.whole_at))
        });
    }

    pub fn changed_since(&self) -> Sql {
        self.latest
            .as_ref()
            .map_or(ALWAYS, |latest| latest.read_at.clone())
    }

    /// Those that were not at rest in the latest reading.
    pub fn busy_pids(&self) -> impl Iterator<Item = u64> {
        let busy = self.backends.iter().filter(|backend| !backend.is_at_rest);
        busy.map(|backend| backend.pid)
    }

    pub fn have_slept(&self) -> bool {
        (self.latest.as_ref()).is_some_and(|latest| latest.unchanged_readings >= SLEEP_READINGS)
    }

    pub fn wake(&mut self) {
        if let Some(latest) = &mut self.latest {
            latest.unchanged_readings = 0;
        }
    }

    pub fn finds_no_news(&self, changed: &Rows, present: Row<'_>) -> bool {
        changed.is_empty()
            && (self.latest.as_ref()).is_some_and(|latest| latest.pids == present.text("pids"))
            && self.busy_pids().next().is_none()
    }

    /// Every backend: those in `changed`, and the others from memory. `None` if one is in neither, or if the
    /// server's clock has stepped back; the next reading then leaves no one out.
    pub fn complete(
        &mut self,
        changed: &Rows,
        present: Row<'_>,
        names: &SharedNames,
    ) -> Option<(&[Backend], &[RestingMonitor])> {
        let (now, has_news) = (Instant::now(), !self.finds_no_news(changed, present));
        let earlier = self.latest.take();
        let read_at_seconds = present.get("read_at_seconds");
        let (backends, monitors) = Backend::all(changed, names);
        match &earlier {
            None => (self.backends, self.monitors) = (backends, monitors),
            Some(earlier) => {
                read_at_seconds.filter(|seconds| *seconds >= earlier.read_at_seconds)?;
                let seconds = now.duration_since(earlier.received_at).as_secs_f64();
                for backend in &mut self.backends {
                    backend.grow_older(seconds);
                }
                if has_news {
                    self.update(backends, monitors, present.text("pids"))?;
                }
            }
        }
        self.latest = read_at_seconds.map(|read_at_seconds| Reading {
            read_at: Sql::postgres_literal(present.text("read_at")),
            read_at_seconds,
            received_at: now,
            whole_at: earlier.as_ref().map_or(now, |earlier| earlier.whole_at),
            pids: present.text("pids").to_owned(),
            unchanged_readings: (earlier.filter(|_| !has_news))
                .map_or(0, |earlier| earlier.unchanged_readings.saturating_add(1)),
        });
        Some((&self.backends, &self.monitors))
    }

    /// In place, since most polls change few.
    fn update(
        &mut self,
        changed: Vec<Backend>,
        monitors: Vec<RestingMonitor>,
        pids: &str,
    ) -> Option<()> {
        let mut pids: Vec<u64> = pids.split(' ').filter_map(|pid| pid.parse().ok()).collect();
        pids.sort_unstable();
        pids.dedup();
        let is_sent_monitor = |pid| monitors.binary_search_by_key(&pid, |one| one.pid).is_ok();
        pids.retain(|pid| place(&changed, *pid).is_err() && !is_sent_monitor(*pid));
        let is_unchanged = |pid| pids.binary_search(&pid).is_ok();
        self.monitors.retain(|one| is_unchanged(one.pid));
        let mut remembered = self.monitors.len();
        self.backends.retain(|backend| {
            let stays = backend.is_at_rest && is_unchanged(backend.pid);
            remembered += usize::from(stays);
            stays || place(&changed, backend.pid).is_ok()
        });
        if remembered < pids.len() {
            return None;
        }
        self.monitors.extend(monitors);
        let mut newcomers = Vec::new();
        for backend in changed {
            match place(&self.backends, backend.pid) {
                Ok(place) => self.backends[place] = backend,
                Err(_) => newcomers.push(backend),
            }
        }
        if !newcomers.is_empty() {
            self.backends.reserve_exact(newcomers.len());
            self.backends.extend(newcomers);
            self.backends.sort_by_cached_key(|backend| backend.pid);
        }
        Some(())
    }
}

fn place(among: &[Backend], pid: u64) -> Result<usize, usize> {
    among.binary_search_by_key(&pid, |backend| backend.pid)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each backend's pid and seconds idle.
    fn read(
        idle_sessions: &mut IdleSessionCache,
        clock: u32,
        pids: &str,
        changed: &str,
    ) -> Option<Vec<(u64, f64)>> {
        let changed = Rows::from_table(&format!("pid|state|is_at_rest|state_seconds\n{changed}"));
        let present = Rows::from_table(&format!("read_at|read_at_seconds|pids\nt|{clock}|{pids}"));
        let (backends, _) =
            idle_sessions.complete(&changed, present.first(), &Default::default())?;
        let idle = |backend: &Backend| (backend.pid, backend.session.idle_seconds.unwrap_or(-1.0));
        Some(backends.iter().map(idle).collect())
    }

    #[tokio::test(start_paused = true)]
    async fn the_remembered_age_wake_and_leave() {
        let mut idle_sessions = IdleSessionCache::default();
        read(
            &mut idle_sessions,
            1,
            "1 2 3",
            "1|idle|t|5\n2|idle|t|7\n3|idle|t|9",
        );
        tokio::time::advance(Duration::from_secs(2)).await;
        let backends = read(&mut idle_sessions, 3, "1 2", "2|active|f|0");
        assert_eq!(backends, Some(vec![(1, 7.0), (2, -1.0)]));
        tokio::time::advance(Duration::from_secs(1)).await;
        let backends = read(&mut idle_sessions, 4, "2 1 0 1", "2|idle|t|0\n0|idle|t|0");
        assert_eq!(backends, Some(vec![(0, 0.0), (1, 8.0), (2, 0.0)]));
    }

    #[test]
    fn our_own_are_listed_only_while_they_are_busy_and_any_news_ends_the_sleep() {
        let mut cache = IdleSessionCache::default();
        let mut read = |pids: &str, changed: &str| {
            let changed = Rows::from_table(&format!("pid|is_monitor|is_at_rest\n{changed}"));
            let present = Rows::from_table(&format!("read_at|read_at_seconds|pids\nt|1|{pids}"));
            let all = cache.complete(&changed, present.first(), &Default::default());
            let counts = all.map(|(listed, monitors)| (listed.len(), monitors.len()));
            (counts.unwrap(), cache.have_slept())
        };
        assert_eq!(read("1 2 3", "1|f|t\n2|t|t\n3|t|t"), ((1, 2), false));
        assert_eq!(read("1 2 3", "3|t|f"), ((2, 1), false));
        assert_eq!(read("1 2 3", "3|t|t"), ((1, 2), false));
        assert_eq!(read("1 2 3", ""), ((1, 2), false));
        assert_eq!(read("1 2 3", ""), ((1, 2), true));
        assert_eq!(read("1 3", ""), ((1, 1), false));
        assert_eq!(read("1 3", "3|f|t"), ((2, 0), false));
    }

    #[test]
    fn a_stranger_or_a_clock_that_steps_back_calls_for_a_whole_reading() {
        for (clock, pids) in [(6, "1 2"), (4, "1")] {
            let mut idle_sessions = IdleSessionCache::default();
            read(&mut idle_sessions, 5, "1 2", "1|idle|t|5\n2|active|f|0");
            assert_eq!(read(&mut idle_sessions, clock, pids, "9|active|f|0"), None);
            assert!(idle_sessions.latest.is_none());
        }
    }
}
