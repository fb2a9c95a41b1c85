//! Carries one target's baselines between its diagnosis and the store, without making a poll wait for the disk.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::config::Target;
use crate::diagnosis::statements::{Baseline, Baselines};
use crate::sample::{Collector, StatementId};
use crate::store::{Store, StoreError};

/// Keeps each transaction short, since all targets share the one writer.
const MAX_AT_ONCE: usize = 2000;

pub(super) struct BaselineKeeper {
    target: Arc<Target>,
    store: Arc<Store>,
    /// Nothing is saved before this, or a baseline of today would replace one of last year.
    has_loaded: bool,
    /// At most one.
    trip: JoinSet<Trip>,
    /// When to try again after a failure.
    retry_at: Instant,
    ask_at: Instant,
}

enum Trip {
    Loaded(Vec<(StatementId, Baseline)>),
    Accepted(Vec<StatementId>),
    Saved,
    Failed { unsaved: Vec<StatementId> },
}

impl BaselineKeeper {
    pub fn new(target: Arc<Target>, store: Arc<Store>) -> Self {
        Self {
            target,
            store,
            has_loaded: false,
            trip: JoinSet::new(),
            retry_at: Instant::now(),
            ask_at: Instant::now(),
        }
    }

    /// Call once a poll. It hands over what the store has answered, and sends off what is due.
    pub fn exchange(&mut self, baselines: &mut Baselines) {
        if let Some(Ok(trip)) = self.trip.try_join_next() {
            self.finish(trip, baselines);
        }
        let is_wanted =
            [Collector::Statements, Collector::Store].map(|part| self.target.collects(part));
        if is_wanted == [true; 2] && self.trip.is_empty() && Instant::now() >= self.retry_at {
            self.start(baselines);
        }
    }

    /// Saves what is left, for as long as the caller cares to wait.
    pub async fn close(mut self, baselines: &mut Baselines) {
        self.exchange(baselines);
        while let Some(Ok(trip)) = self.trip.join_next().await {
            self.finish(trip, baselines);
            self.exchange(baselines);
        }
    }

    fn finish(&mut self, trip: Trip, baselines: &mut Baselines) {
        match trip {
            Trip::Loaded(stored) => {
                baselines.load(stored);
                self.has_loaded = true;
            }
            Trip::Accepted(ids) => ids.into_iter().for_each(|id| baselines.accept(id)),
            Trip::Saved => {}
            Trip::Failed { unsaved } => {
                baselines.return_changes(unsaved);
                self.retry_at = Instant::now() + self.target.settings.slow_interval;
            }
        }
    }

    fn start(&mut self, baselines: &mut Baselines) {
        let (store, target) = (Arc::clone(&self.store), Arc::clone(&self.target));
        if !self.has_loaded {
            self.trip.spawn(async move {
                match store.baselines(&target.name).await {
                    Ok(stored) => Trip::Loaded(stored),
                    Err(StoreError::Absent { .. }) => Trip::Loaded(Vec::new()),
                    Err(_) => Trip::Failed {
                        unsaved: Vec::new(),
                    },
                }
            });
            return;
        }
        if Instant::now() >= self.ask_at {
            self.ask_at = Instant::now()
                + target
                    .settings
                    .slow_interval
                    .max(2 * target.settings.interval);
            if !baselines.drifting().is_empty() {
                self.trip.spawn(async move {
                    Trip::Accepted(store.acceptances(&target.name).await.unwrap_or_default())
                });
                return;
            }
        }
        let changes = baselines.take_changes(MAX_AT_ONCE);
        if !changes.is_empty() {
            let unsaved = changes.iter().map(|(id, _)| *id).collect();
            self.trip.spawn(async move {
                match store.save_baselines(&target.name, changes).await {
                    Ok(()) => Trip::Saved,
                    Err(_) => Trip::Failed { unsaved },
                }
            });
        }
    }
}
