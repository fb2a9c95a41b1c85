//! Carries reports to the trackers, and their recordings to the store. Neither step waits for the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout_at};

use crate::config::{Config, Target};
use crate::incident::{Observation, RESUMES_WITHIN, Recording, Tracker};
use crate::report::Report;
use crate::source;
use crate::store::{Store, StoreError};

/// These queue up only at the start, while the store is checked and read.
const MAX_QUEUED_OBSERVATIONS: usize = 16_384;
/// While the store cannot be written. Beyond that, the oldest are lost.
const MAX_UNSAVED: usize = 1000;
const RECORDINGS_PER_WRITE: usize = 100;
const RETRY: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// Each report is cut down before it is queued, so that none is kept alive.
enum News {
    /// With the count of the target's incidents.
    Polled(Arc<Target>, Observation, Arc<AtomicU64>),
    Unwatched(Arc<Target>),
}

#[derive(Clone)]
pub(super) struct Recorder {
    news: mpsc::Sender<News>,
}

/// One poller's way to the recorder. Dropping it says that no one watches the target any more.
pub(super) struct Feed {
    recorder: Recorder,
    target: Arc<Target>,
    incidents_total: Arc<AtomicU64>,
}

impl Feed {
    /// Never waits. If the queue is full, the timelines miss this poll.
    pub fn record(&mut self, report: &Report) {
        // A reload may have changed it.
        self.target = Arc::clone(&report.target);
        let observation = Observation::new(report, source::now().monotonic_seconds);
        let news = News::Polled(
            Arc::clone(&self.target),
            observation,
            Arc::clone(&self.incidents_total),
        );
        let _ = self.recorder.news.try_send(news);
    }

    pub fn incidents_total(&self) -> u64 {
        self.incidents_total.load(Ordering::Relaxed)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let news = News::Unwatched(Arc::clone(&self.target));
        let _ = self.recorder.news.try_send(news);
    }
}

impl Recorder {
    /// The future does the work. After `stop` it saves what is left, and ends.
    pub fn new(
        config: &Config,
        store: Arc<Store>,
        stop: watch::Receiver<bool>,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (sender, news) = mpsc::channel(MAX_QUEUED_OBSERVATIONS);
        let targets = config.targets.iter().map(|target| target.name.clone());
        let targets: Vec<String> = targets.collect();
        let abandoned_after = RESUMES_WITHIN.saturating_add(config.settings.interval);
        let work = async move {
            let unsaved = Unsaved::default();
            let trackers = resume(&store, targets, &unsaved).await;
            let mut writing = pin!(keep_saving(&store, &unsaved, abandoned_after));
            tokio::select! {
                () = track(trackers, news, &unsaved, stop) => {}
                () = &mut writing => {}
            }
            unsaved.finish();
            writing.await;
        };
        (Self { news: sender }, work)
    }

    /// `target` need not have been configured at the start.
    pub fn feed(&self, target: &Arc<Target>) -> Feed {
        Feed {
            recorder: self.clone(),
            target: Arc::clone(target),
            incidents_total: Arc::default(),
        }
    }
}

/// The latest state of each incident that the store does not have yet.
#[derive(Default)]
struct Unsaved {
    state: Mutex<UnsavedState>,
    changed: Notify,
}

#[derive(Default)]
struct UnsavedState {
    by_id: BTreeMap<String, Recording>,
    /// Those that a tracker holds open, whatever the clock says of their age.
    open_ids: BTreeSet<String>,
    lost_count: usize,
    is_final: bool,
}

impl Unsaved {
    fn state(&self) -> MutexGuard<'_, UnsavedState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, recordings: impl IntoIterator<Item = Recording>) {
        let mut state = self.state();
        for recording in recordings {
            let id = recording.incident.id().to_owned();
            match recording.incident.closed {
                None => state.open_ids.insert(id.clone()),
                Some(_) => state.open_ids.remove(&id),
            };
            state.by_id.insert(id, recording);
            if state.by_id.len() > MAX_UNSAVED {
                state.by_id.pop_first();
                state.lost_count += 1;
            }
            self.changed.notify_one();
        }
    }

    fn finish(&self) {
        self.state().is_final = true;
        self.changed.notify_one();
    }

    /// A recording stays here until it is on disk, and after that too if it has changed meanwhile.
    async fn save_to(&self, store: &Store) -> Result<(), StoreError> {
        let ids: Vec<String> = self.state().by_id.keys().cloned().collect();
        for ids in ids.chunks(RECORDINGS_PER_WRITE) {
            let batch: Vec<Recording> = (ids.iter())
                .filter_map(|id| self.state().by_id.get(id).cloned())
                .collect();
            store.save_recordings(batch.clone()).await?;
            let mut state = self.state();
            for saved in &batch {
                let id = saved.incident.id();
                if state.by_id.get(id) == Some(saved) {
                    state.by_id.remove(id);
                }
            }
            if let count @ 1.. = std::mem::take(&mut state.lost_count) {
                tracing::error!(count, "incidents were lost while they waited for the store");
            }
        }
        Ok(())
    }
}

async fn resume(
    store: &Store,
    targets: Vec<String>,
    unsaved: &Unsaved,
) -> HashMap<String, Tracker> {
    let mut trackers: HashMap<String, Tracker> = HashMap::new();
    // A failure shows in the store's health.
    let recordings = store.unfinished_recordings(targets, ago(RESUMES_WITHIN));
    for recording in recordings.await.unwrap_or_default() {
        let target = recording.incident.worst.target.clone();
        unsaved.add(trackers.entry(target).or_default().adopt(recording));
    }
    trackers
}

async fn track(
    mut trackers: HashMap<String, Tracker>,
    mut news: mpsc::Receiver<News>,
    unsaved: &Unsaved,
    mut stop: watch::Receiver<bool>,
) {
    // After a reload, a target's old poller may end later than its new one's first poll.
    let mut watched: HashMap<String, Arc<Target>> = HashMap::new();
    loop {
        let next = tokio::select! {
            biased;
            Some(next) = news.recv() => next,
            _ = stop.changed() => break,
        };
        match next {
            News::Polled(target, observation, incidents_total) => {
                let tracker = trackers.entry(target.name.clone()).or_default();
                let due = tracker.observe(&observation);
                let opened = due.iter().filter(|one| {
                    one.incident.opened == one.incident.last_seen && one.timeline.events.len() == 1
                });
                incidents_total.fetch_add(opened.count() as u64, Ordering::Relaxed);
                unsaved.add(due);
                watched.insert(target.name.clone(), target);
            }
            News::Unwatched(target) => {
                let name = &target.name;
                if watched
                    .get(name)
                    .is_some_and(|latest| Arc::ptr_eq(latest, &target))
                {
                    watched.remove(name);
                    unsaved.add(trackers.get_mut(name).into_iter().flat_map(Tracker::stop));
                    let now = SystemTime::now();
                    trackers.retain(|name, tracker| {
                        watched.contains_key(name) || tracker.may_resume(now)
                    });
                }
            }
        }
    }
    unsaved.add(trackers.values_mut().flat_map(Tracker::stop));
}

async fn keep_saving(store: &Store, unsaved: &Unsaved, abandoned_after: Duration) {
    let mut sweep_due = Instant::now();
    loop {
        let is_final = unsaved.state().is_final;
        let outcome = unsaved.save_to(store).await;
        if is_final {
            return;
        }
        if outcome.is_err() {
            sleep(RETRY).await;
            continue;
        }
        if sweep_due <= Instant::now() {
            let spared = unsaved.state().open_ids.clone();
            let _ = store
                .close_abandoned_incidents(ago(abandoned_after), spared)
                .await;
            sweep_due = Instant::now() + SWEEP_INTERVAL;
        }
        let _ = timeout_at(sweep_due, unsaved.changed.notified()).await;
    }
}

fn ago(span: Duration) -> SystemTime {
    SystemTime::now().checked_sub(span).unwrap_or(UNIX_EPOCH)
}
