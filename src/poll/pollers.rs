//! The tasks that keep a fleet's reports fresh: one for each target of the latest config.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Fleet;
use super::aurora::{self, Clusters};
use super::recorder::Recorder;
use super::target_loop::{self, Start};
use crate::activity::History;
use crate::config::{Config, Target};
use crate::store::Store;

/// A start runs a `password_command` and a first round of slow reads, and sets the time of all later rounds.
const STARTS_PER_SECOND: usize = 25;

/// In a fleet that starts in several waves, the first visit to a server's other databases comes after this,
/// and after another second for each target before it.
const FIRST_VISIT: Duration = Duration::from_secs(90);

/// Polls are spread over the tick, so that a large fleet does not poll all at once. They go in groups, since one that
/// follows another finds their code in the processor's caches.
const GROUPS: usize = 10;

pub(super) const GOODBYE: Duration = Duration::from_secs(1);

struct Poller {
    target: watch::Sender<Arc<Target>>,
    /// Closed once the task has logged out.
    stop: watch::Sender<bool>,
}

pub struct Pollers {
    pub fleet: Arc<Fleet>,
    by_name: HashMap<String, Poller>,
    config: Config,
    clusters: Clusters,
    /// The instances that `follow_aurora_instances` adds to the config's targets.
    found: Vec<Arc<Target>>,
    recorder: Recorder,
    stop_store: watch::Sender<bool>,
    runtime: Handle,
    tasks: JoinSet<()>,
}

impl Pollers {
    pub fn start(config: &Config, runtime: Handle) -> Self {
        let stop_store = watch::Sender::new(false);
        let mut tasks = JoinSet::new();
        let store = Arc::new(Store::new(&config.settings));
        let (tidied, mut stopped) = (Arc::clone(&store), stop_store.subscribe());
        let slow_interval = config.settings.slow_interval;
        let tidying = async move {
            tokio::select! {
                () = tidied.keep_tidy(slow_interval) => {}
                _ = stopped.changed() => {}
            }
        };
        tasks.spawn_on(tidying, &runtime);
        let (recorder, recording) =
            Recorder::new(config, Arc::clone(&store), stop_store.subscribe());
        tasks.spawn_on(recording, &runtime);
        let activity = Arc::new(History::new(&config.settings));
        let (saved, stopped) = (Arc::clone(&activity), stop_store.subscribe());
        tasks.spawn_on(async move { saved.keep_saving(stopped).await }, &runtime);
        let mut pollers = Self {
            fleet: Arc::new(Fleet::new(store, activity)),
            by_name: HashMap::new(),
            config: Config::default(),
            clusters: Clusters::default(),
            found: Vec::new(),
            recorder,
            stop_store,
            runtime,
            tasks,
        };
        pollers.follow(config);
        pollers
    }

    pub fn follow(&mut self, config: &Config) {
        self.config = config.clone();
        self.fleet.note_reload();
        self.find_instances();
        self.watch(&self.with_found());
    }

    /// Returns whether they have changed.
    fn find_instances(&mut self) -> bool {
        let found = self
            .clusters
            .found(&self.config.targets, &self.fleet.reports());
        std::mem::replace(&mut self.found, found) != self.found
    }

    fn with_found(&self) -> Config {
        let mut config = self.config.clone();
        config.targets.extend(self.found.iter().cloned());
        config
    }

    /// A target whose login is as it was keeps its connections.
    fn watch(&mut self, config: &Config) {
        self.fleet.store.set_retention(config.settings.retention);
        self.fleet.activity.follow(&config.settings);
        self.fleet.enrol(&config.targets);
        let mut earlier = std::mem::take(&mut self.by_name);
        let spread = config.settings.interval.min(Duration::from_secs(1));
        let goes_on =
            |poller: &Poller, target: &Target| target.has_login_of(&poller.target.borrow());
        let starts = (config.targets.iter())
            .filter(|target| {
                !earlier
                    .get(&target.name)
                    .is_some_and(|poller| goes_on(poller, target))
            })
            .count();
        let wave_count = starts.div_ceil(STARTS_PER_SECOND) as u64;
        let mut started = 0;
        for (position, target) in config.targets.iter().enumerate() {
            let poller = match earlier.remove(&target.name) {
                Some(poller) if goes_on(&poller, target) => {
                    if *poller.target.borrow() != *target {
                        poller.target.send_replace(Arc::clone(target));
                    }
                    poller
                }
                outdated => {
                    let group = position * GROUPS / config.targets.len();
                    let delay = spread.mul_f64(group as f64 / GROUPS as f64);
                    let start = Start {
                        first_poll: Duration::from_secs(started % wave_count) + delay,
                        first_visit: match wave_count {
                            1 => Duration::ZERO,
                            _ => FIRST_VISIT + Duration::from_secs(started),
                        },
                    };
                    started += 1;
                    self.spawn(target, start, outdated)
                }
            };
            self.by_name.insert(target.name.clone(), poller);
        }
        for removed in earlier.values() {
            removed.stop.send_replace(true);
        }
    }

    fn spawn(&mut self, target: &Arc<Target>, start: Start, outdated: Option<Poller>) -> Poller {
        let stop = watch::Sender::new(false);
        let (fleet, recorder) = (Arc::clone(&self.fleet), self.recorder.clone());
        let target = watch::Sender::new(Arc::clone(target));
        let (polled, stopped) = (target.subscribe(), stop.subscribe());
        let polling = async move {
            // Else the server would see four connections for a moment.
            if let Some(outdated) = outdated {
                outdated.stop.send_replace(true);
                outdated.stop.closed().await;
            }
            target_loop::run(polled, &fleet, &recorder, start, stopped).await;
        };
        self.tasks.spawn_on(polling, &self.runtime);
        Poller { target, stop }
    }

    /// Keeps up with Aurora's instances. It resolves only if a poller has died, which would leave its last report
    /// standing as if it were true.
    pub async fn failure(&mut self) -> String {
        let follows = self
            .config
            .targets
            .iter()
            .any(|target| aurora::follows(target));
        loop {
            let ended = tokio::select! {
                ended = self.tasks.join_next() => ended,
                () = tokio::time::sleep(self.config.settings.interval), if follows => {
                    if self.find_instances() {
                        self.watch(&self.with_found());
                    }
                    continue;
                }
            };
            match ended {
                Some(Ok(())) => {}
                Some(Err(error)) => return error.to_string(),
                None => std::future::pending().await,
            }
        }
    }

    /// Logs out of the servers that answer in time.
    pub async fn stop(mut self) {
        let pollers = self.by_name.values().map(|poller| &poller.stop);
        for stop in pollers.chain([&self.stop_store]) {
            stop.send_replace(true);
        }
        let _ = tokio::time::timeout(GOODBYE, async {
            while self.tasks.join_next().await.is_some() {}
            self.fleet.store.close().await;
        })
        .await;
        self.fleet.activity.close().await;
    }
}
