//! Carries each poll's sessions to the file, without making a poll wait for the disk.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use compact_str::ToCompactString;
use fnv::FnvHashSet;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, timeout};

use super::counts::Counts;
use super::file::{self, Additions, Entry};
use super::peaks::{self, Peaks};
use super::resolution::Resolution;
use super::{Activity, HOUR, NOT_BLOCKED, Request, WhatRan, floor};
use crate::config::{Settings, Target};
use crate::report::{ActiveSessions, NO_NAME, Report};
use crate::sample::{Collector, Gap, Sample, StatementId};
use crate::store::{Store, StoreError, unix_seconds};

/// With the poll under way, a crash loses under ten seconds.
const SAVE_INTERVAL: Duration = Duration::from_secs(8);
/// Rows that a target may have in memory while the file cannot be written. Later polls become a gap.
const MAX_UNSAVED_ROWS: usize = 50_000;
/// So few are encoded sooner than another thread wakes.
const FEW_ROWS: usize = 100;
const MAX_DESCRIBED: usize = 10_000;
/// How long an answer waits for the latest seconds to be saved, and a stop for the last.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct History {
    store: Store,
    settings: watch::Sender<Arc<Settings>>,
    targets: Mutex<HashMap<String, Recent>>,
    /// Taken from `targets`, and kept until the file has them.
    unsaved: tokio::sync::Mutex<Arc<Vec<Entry>>>,
    /// Since its size was last checked. Seconds in which nothing ran take next to no room.
    may_outgrow_cap: AtomicBool,
}

/// What is in memory of one target.
#[derive(Default)]
struct Recent {
    counts: Counts,
    additions: Additions,
    /// The statements whose text the file has been given in this hour, with its length.
    described: FnvHashSet<(StatementId, Option<usize>)>,
    polled_ms: i64,
    peaks: Peaks,
}

impl Recent {
    /// Polls end a few milliseconds early or late. Taken as on time, each second gets its one poll.
    fn advance(&mut self, polled: SystemTime, interval_ms: i64) -> i64 {
        let now_ms = polled
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as i64;
        let (earlier_ms, due_ms) = (self.polled_ms, self.polled_ms + interval_ms);
        self.polled_ms = if (now_ms - due_ms).abs() < interval_ms.min(1000) / 2 {
            due_ms
        } else {
            now_ms
        };
        let [earlier, second] = [earlier_ms, self.polled_ms].map(|ms| ms / 1000);
        if floor(earlier, HOUR) != floor(second, HOUR) || self.described.len() > MAX_DESCRIBED {
            self.described.clear();
        }
        second
    }

    fn add(&mut self, second: i64, interval_ms: u32, active: &ActiveSessions) {
        let statements = active.sessions.iter().map(|one| one.statement.as_ref());
        let new = statements.clone().flatten().filter(|one| {
            self.described
                .insert((one.key, one.text.as_ref().map(String::len)))
        });
        self.additions.statements.extend(new.cloned());
        self.additions.ranked_as.extend(&active.ranked_as);
        let keys: Vec<_> = statements
            .map(|one| one.map_or(NO_NAME.into(), |one| one.key.to_compact_string()))
            .collect();
        let sessions = active.sessions.iter().zip(&keys).map(|(one, key)| {
            let root_blocker = one.root_blocker.as_deref().unwrap_or(NOT_BLOCKED);
            [
                key,
                &*one.wait,
                &one.application,
                &one.user,
                &one.database,
                &one.host,
                root_blocker,
                one.class.into(),
            ]
        });
        self.counts.add_poll(second, interval_ms, sessions);
    }
}

impl History {
    /// Touches no file.
    pub fn new(settings: &Arc<Settings>) -> Self {
        Self {
            store: file::store(settings),
            settings: watch::Sender::new(Arc::clone(settings)),
            targets: Mutex::default(),
            unsaved: tokio::sync::Mutex::default(),
            may_outgrow_cap: AtomicBool::default(),
        }
    }

    pub fn follow(&self, settings: &Arc<Settings>) {
        self.settings.send_replace(Arc::clone(settings));
        self.may_outgrow_cap.store(true, Ordering::Relaxed);
    }

    /// Whether the latest write was kept; `None` before the first. This never waits.
    pub fn health(&self) -> Option<Result<(), Gap>> {
        self.store.health()
    }

    /// This never waits.
    pub fn record(&self, report: &Report) {
        if let Some(active) = &report.measures.active_sessions {
            self.add_poll(&report.target, report.polled, active);
        }
    }

    /// The poll stands for one `interval` of the target's.
    pub fn add_poll(&self, target: &Target, polled: SystemTime, active: &ActiveSessions) {
        let interval_ms = target.settings.interval.as_millis() as u32;
        let mut targets = self.targets();
        let recent = targets.entry(target.name.clone()).or_default();
        let second = recent.advance(polled, interval_ms.into());
        let peak = recent.peaks.add_poll(second, active.at_work().count());
        if target.collects(Collector::Store) && recent.counts.size() < MAX_UNSAVED_ROWS {
            recent.additions.peaks.extend(peak);
            recent.add(second, interval_ms, active);
            (self.may_outgrow_cap).fetch_or(!active.sessions.is_empty(), Ordering::Relaxed);
        }
    }

    /// Gives the diagnoses what they need of the history. This never waits.
    pub fn attach_to(&self, target: &Target, sample: &mut Sample) {
        let now = unix_seconds(sample.taken.wall);
        sample.usual_peak_sessions =
            (self.targets().get(&target.name)).and_then(|recent| recent.peaks.usual(now));
        let is_kept = target.collects(Collector::Activity) && target.collects(Collector::Store);
        if let Some(Err(gap)) = self.health().filter(|_| is_kept) {
            sample.coverage.record::<()>(Collector::Store, Err(gap));
        }
    }

    /// It holds the latest poll too, unless the disk is slow.
    pub async fn answer(
        self: &Arc<Self>,
        target: &str,
        request: &Request,
        now: SystemTime,
    ) -> Result<Activity, StoreError> {
        let (history, only) = (Arc::clone(self), target.to_owned());
        // In a task of its own, since a save that is cut short could be made twice.
        let saving = tokio::spawn(async move { history.save(Some(&only)).await });
        let _ = timeout(ANSWER_TIMEOUT, saving).await;
        file::answer(&self.store, &self.settings(), target, request, now).await
    }

    pub async fn what_ran(
        self: &Arc<Self>,
        target: &str,
        span: (SystemTime, SystemTime),
    ) -> WhatRan {
        WhatRan::during(target, span, |request| async move {
            self.answer(target, &request, SystemTime::now()).await
        })
        .await
    }

    /// Writes what is in memory of all targets, or of one.
    pub async fn save(&self, only: Option<&str>) -> Result<(), StoreError> {
        let mut unsaved = self.unsaved.lock().await;
        if !unsaved.is_empty() {
            file::append(&self.store, Arc::clone(&unsaved)).await?;
        }
        let mut taken = Vec::new();
        for (name, recent) in self.targets().iter_mut() {
            if only.is_none_or(|only| only == name) && recent.counts.size() > 0 {
                taken.push((
                    name.clone(),
                    std::mem::take(&mut recent.counts),
                    std::mem::take(&mut recent.additions),
                ));
            }
        }
        *unsaved = Arc::default();
        if !taken.is_empty() {
            let rows: usize = taken.iter().map(|(_, counts, _)| counts.size()).sum();
            let encode = move || taken.into_iter().map(Entry::new).collect();
            *unsaved = Arc::new(match rows {
                ..FEW_ROWS => encode(),
                _ => file::aside(encode).await.unwrap_or_default(),
            });
            file::append(&self.store, Arc::clone(&unsaved)).await?;
            *unsaved = Arc::default();
        }
        Ok(())
    }

    /// Compresses and rolls up what has ended by `now`. False if it has left some for another call.
    pub async fn compact(&self, now: SystemTime) -> Result<bool, StoreError> {
        file::compact(&self.store, unix_seconds(now)).await
    }

    /// Deletes what is too old at `now`.
    pub async fn expire(&self, now: SystemTime) -> Result<(), StoreError> {
        let oldest_ms = (unix_seconds(now) - peaks::KEPT_SECONDS) * 1000;
        self.targets()
            .retain(|_, recent| recent.polled_ms == 0 || recent.polled_ms > oldest_ms);
        file::expire(&self.store, &self.settings(), unix_seconds(now)).await
    }

    pub async fn keep_within_cap(&self) -> Result<(), StoreError> {
        file::keep_within(&self.store, self.settings().activity_max_bytes).await
    }

    /// Failures show in [`Self::health`].
    pub async fn keep_saving(&self, mut stop: watch::Receiver<bool>) {
        for (target, hour, sessions) in file::peaks(&self.store).await.unwrap_or_default() {
            self.targets()
                .entry(target)
                .or_default()
                .peaks
                .raise(hour, sessions);
        }
        let (started, started_at) = (Instant::now(), SystemTime::now());
        let mut compacted = None;
        let mut ticks = tokio::time::interval(SAVE_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = stop.changed() => return,
                _ = ticks.tick() => {}
            }
            // Before the first write there is no file to look after.
            if self.save(None).await.is_err() || self.health().is_none() {
                continue;
            }
            let now = SystemTime::now();
            let block = floor(unix_seconds(now), Resolution::Second.block_seconds());
            let upkeep = async {
                let is_due = compacted != Some(block);
                if is_due && self.compact(now).await? {
                    // A clock that is ahead for a moment, or at the start, must delete nothing.
                    if compacted.replace(block).is_some() {
                        self.expire(now.min(started_at + started.elapsed())).await?;
                    }
                }
                if self.may_outgrow_cap.swap(false, Ordering::Relaxed) || is_due {
                    self.keep_within_cap().await?;
                }
                Ok::<_, StoreError>(())
            };
            tokio::select! {
                _ = stop.changed() => return,
                _ = upkeep => {}
            }
        }
    }

    pub async fn close(&self) {
        let closing = async {
            let _ = self.save(None).await;
            self.store.close().await;
        };
        let _ = timeout(CLOSE_TIMEOUT, closing).await;
    }

    fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    fn targets(&self) -> MutexGuard<'_, HashMap<String, Recent>> {
        self.targets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
