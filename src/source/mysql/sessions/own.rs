//! Our own connections. MySQL knows no name for them, so the targets that watch one server tell each other their ids.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::source::{self, Row, SlowConnection};

/// `Uptime` is in whole seconds, and a read takes a while.
const START_SECONDS: f64 = 2.5;

/// By server and account.
static WATCHERS: Mutex<BTreeMap<String, Vec<Watcher>>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Watcher {
    fast_id: u64,
    slow: Arc<SlowConnection>,
    /// By our monotonic clock. A server that restarts gives the same ids out again.
    server_started_seconds: f64,
}

/// One fast connection's place among those to its server, which it leaves when dropped.
pub struct Membership {
    key: String,
    watcher: Watcher,
}

#[derive(Default)]
pub struct OwnIds {
    /// This target's, the fast one first.
    pub ids: [u64; 2],
    /// Those of the daemon's other targets, in order.
    pub others: Vec<u64>,
}

impl OwnIds {
    pub fn only(ids: [u64; 2]) -> Self {
        let others = Vec::new();
        Self { ids, others }
    }

    pub fn is_another_targets(&self, id: u64) -> bool {
        self.others.binary_search(&id).is_ok()
    }

    pub fn contains(&self, id: u64) -> bool {
        self.ids.contains(&id) || self.is_another_targets(id)
    }
}

impl Membership {
    /// `facts` is the row that says which server this is. Without an uptime, no other target is recognised.
    pub fn new(facts: Row<'_>, uptime_seconds: Option<u64>, slow: &Arc<SlowConnection>) -> Self {
        let uptime_seconds = uptime_seconds.map_or(f64::NAN, |seconds| seconds as f64);
        let watcher = Watcher {
            fast_id: facts.get("connection_id").unwrap_or(0),
            slow: Arc::clone(slow),
            server_started_seconds: source::now().monotonic_seconds - uptime_seconds,
        };
        let key = [facts.text("identity"), facts.text("monitor_user")].join(" ");
        let mut all = WATCHERS.lock().unwrap_or_else(PoisonError::into_inner);
        (all.entry(key.clone()).or_default()).push(watcher.clone());
        Self { key, watcher }
    }

    pub fn own_ids(&self) -> OwnIds {
        let ids_of = |watcher: &Watcher| [watcher.fast_id, watcher.slow.connection_id()];
        let (ids, started) = (ids_of(&self.watcher), self.watcher.server_started_seconds);
        let all = WATCHERS.lock().unwrap_or_else(PoisonError::into_inner);
        let watchers = all.get(&self.key).into_iter().flatten();
        let is_here =
            |other: &&Watcher| (other.server_started_seconds - started).abs() < START_SECONDS;
        let mut others = Vec::from_iter(watchers.filter(is_here).flat_map(ids_of));
        others.retain(|id| *id != 0 && !ids.contains(id));
        others.sort_unstable();
        OwnIds { ids, others }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut all = WATCHERS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(watchers) = all.get_mut(&self.key) {
            watchers.retain(|one| !Arc::ptr_eq(&one.slow, &self.watcher.slow));
            if watchers.is_empty() {
                all.remove(&self.key);
            }
        }
    }
}
