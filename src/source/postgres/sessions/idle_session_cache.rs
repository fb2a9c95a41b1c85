//! Backends with nothing going on are remembered from poll to poll, so that the server sends only the others.

use tokio::time::Instant;

use super::Backend;
use crate::config::Target;
use crate::source::{Row, Sql};

/// As an SQL value for `changed_since`: leave no backend out.
const ALWAYS: Sql = Sql::constant("'-infinity'");

#[derive(Default)]
pub struct IdleSessionCache {
    latest: Option<Reading>,
    /// As of the latest reading, in the order of their pids.
    backends: Vec<Backend>,
}

struct Reading {
    /// By the server's clock, as an SQL value and as a number.
    read_at: Sql,
    read_at_seconds: f64,
    received_at: Instant,
    /// When no backend was last left out.
    whole_at: Instant,
}

impl IdleSessionCache {
    /// Now and then everyone is read anew, since a role or a database can be renamed under an idle session.
    pub fn changed_since(&mut self, target: &Target) -> Sql {
        self.latest
            .take_if(|latest| latest.whole_at.elapsed() >= target.settings.slow_interval);
        self.latest
            .as_ref()
            .map_or(ALWAYS, |latest| latest.read_at.clone())
    }

    /// Those that were not at rest in the latest reading.
    pub fn busy_pids(&self) -> impl Iterator<Item = u64> {
        let busy = self.backends.iter().filter(|backend| !backend.is_at_rest);
        busy.map(|backend| backend.pid)
    }

    /// Every backend: those in `changed`, and the others from memory. `None` if one is in neither, or if the
    /// server's clock has stepped back; the next reading then leaves no one out.
    pub fn complete(&mut self, changed: Vec<Backend>, present: Row<'_>) -> Option<&[Backend]> {
        let now = Instant::now();
        let earlier = self.latest.take();
        let read_at_seconds = present.get("read_at_seconds");

        match &earlier {
            None => self.backends = changed,
            Some(earlier) => {
                read_at_seconds.filter(|seconds| *seconds >= earlier.read_at_seconds)?;
                let seconds = now.duration_since(earlier.received_at).as_secs_f64();
                self.update(changed, present.text("pids"), seconds)?;
            }
        }
        self.latest = read_at_seconds.map(|read_at_seconds| Reading {
            read_at: Sql::postgres_literal(present.text("read_at")),
            read_at_seconds,
            received_at: now,
            whole_at: earlier.map_or(now, |earlier| earlier.whole_at),
        });
        Some(&self.backends)
    }

    /// In place, since most polls change few.
    fn update(&mut self, changed: Vec<Backend>, pids: &str, seconds: f64) -> Option<()> {
        let mut pids: Vec<u64> = pids.split(' ').filter_map(|pid| pid.parse().ok()).collect();
        pids.sort_unstable();
        pids.dedup();
        pids.retain(|pid| place(&changed, *pid).is_err());
        let mut unchanged = pids.into_iter().peekable();
        self.backends.retain_mut(|backend| {
            backend.grow_older(seconds);
            let stays = |pid: &u64| backend.is_at_rest && *pid == backend.pid;
            unchanged.next_if(stays).is_some() || place(&changed, backend.pid).is_ok()
        });
        if unchanged.next().is_some() {
            return None;
        }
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
    use crate::source::Rows;

    /// Each backend's pid and seconds idle.
    fn read(
        idle_sessions: &mut IdleSessionCache,
        clock: u32,
        pids: &str,
        changed: &str,
    ) -> Option<Vec<(u64, f64)>> {
        let changed = Rows::from_table(&format!("pid|state|is_at_rest|state_seconds\n{changed}"));
        let present = Rows::from_table(&format!("read_at|read_at_seconds|pids\nt|{clock}|{pids}"));
        let backends =
            idle_sessions.complete(Backend::all(&changed, &Default::default()), present.first())?;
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
    fn a_stranger_or_a_clock_that_steps_back_calls_for_a_whole_reading() {
        for (clock, pids) in [(6, "1 2"), (4, "1")] {
            let mut idle_sessions = IdleSessionCache::default();
            read(&mut idle_sessions, 5, "1 2", "1|idle|t|5\n2|active|f|0");
            assert_eq!(read(&mut idle_sessions, clock, pids, "9|active|f|0"), None);
            assert!(idle_sessions.latest.is_none());
        }
    }
}
