//! The latest report of every target: what pollers write and outputs read.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::recent::{Recent, Trends};
use crate::activity::History;
use crate::config::Target;
use crate::report::{Reloads, Report};
use crate::store::Store;

pub struct Fleet {
    pub store: Arc<Store>,
    pub activity: Arc<History>,
    roster: RwLock<Roster>,
    recent: Recent,
    has_been_ready: AtomicBool,
}

struct Roster {
    /// `None` while the target's first poll is under way.
    reports: BTreeMap<String, Option<Arc<Report>>>,
    members_by_cluster: HashMap<String, Vec<String>>,
    /// Aurora's instances, which are no targets to the outputs while they have no report.
    found: HashSet<String>,
    reloads: Reloads,
}

impl Roster {
    fn shows(&self, name: &str) -> bool {
        (self.reports.get(name))
            .is_some_and(|report| report.is_some() || !self.found.contains(name))
    }
}

impl Fleet {
    pub(super) fn new(store: Arc<Store>, activity: Arc<History>) -> Self {
        Self {
            store,
            activity,
            roster: RwLock::new(Roster {
                reports: BTreeMap::new(),
                members_by_cluster: HashMap::new(),
                found: HashSet::new(),
                reloads: Reloads::succeeded_now(),
            }),
            recent: Recent::default(),
            has_been_ready: AtomicBool::new(false),
        }
    }

    pub fn reloads(&self) -> Reloads {
        self.read().reloads
    }

    pub fn names(&self) -> Vec<String> {
        let roster = self.read();
        roster
            .reports
            .keys()
            .filter(|name| roster.shows(name))
            .cloned()
            .collect()
    }

    pub fn has_target(&self, name: &str) -> bool {
        self.read().shows(name)
    }

    /// `None` also while the target's first poll is under way.
    pub fn report(&self, name: &str) -> Option<Arc<Report>> {
        self.read().reports.get(name)?.clone()
    }

    /// By the targets' names.
    pub fn reports(&self) -> Vec<Arc<Report>> {
        self.read().reports.values().flatten().cloned().collect()
    }

    /// The names of the targets whose first poll is under way.
    pub fn pending(&self) -> Vec<String> {
        let roster = self.read();
        let pending = roster
            .reports
            .iter()
            .filter(|(name, report)| report.is_none() && roster.shows(name));
        pending.map(|(name, _)| name.clone()).collect()
    }

    pub fn trends(&self, name: &str) -> Trends {
        self.recent.of(name)
    }

    /// Whether every target has had its first poll, answered or not. A reload does not take that back.
    pub fn is_ready(&self) -> bool {
        let is_ready = self.pending().is_empty();
        self.has_been_ready.fetch_or(is_ready, Ordering::Relaxed) || is_ready
    }

    pub(super) fn note_reload(&self) {
        self.write().reloads = Reloads::succeeded_now();
    }

    pub fn note_refused_reload(&self) {
        self.write().reloads.is_latest_good = false;
    }

    /// A target that keeps its name keeps its report until its next poll, so that its series have no gap.
    pub(super) fn enrol(&self, targets: &[Arc<Target>]) {
        let mut roster = self.write();
        let mut earlier = std::mem::take(&mut roster.reports);
        roster.members_by_cluster.clear();
        for target in targets {
            let report = earlier.remove(&target.name).flatten();
            roster.reports.insert(target.name.clone(), report);
            if let Some(cluster) = target.cluster.clone() {
                let members = roster.members_by_cluster.entry(cluster).or_default();
                members.push(target.name.clone());
            }
        }
        let found = targets.iter().filter(|target| target.is_found());
        roster.found = found.map(|target| target.name.clone()).collect();
        for name in earlier.keys() {
            self.recent.forget(name);
        }
    }

    /// Does nothing for a target that a reload has removed meanwhile.
    pub(super) fn publish(&self, report: &Arc<Report>) {
        if let Some(latest) = self.write().reports.get_mut(&report.target.name) {
            *latest = Some(Arc::clone(report));
            self.recent.add(report);
        }
    }

    pub(super) fn withdraw(&self, name: &str) {
        if let Some(latest) = self.write().reports.get_mut(name) {
            *latest = None;
        }
    }

    /// Of the other targets of `target`'s cluster.
    pub(super) fn peer_reports(&self, target: &Target) -> Vec<Arc<Report>> {
        let roster = self.read();
        let members =
            (target.cluster.as_ref()).and_then(|cluster| roster.members_by_cluster.get(cluster));
        (members.into_iter().flatten())
            .filter_map(|name| roster.reports.get(name)?.clone())
            .filter(|report| target.is_peer_of(&report.target))
            .collect()
    }

    fn read(&self) -> RwLockReadGuard<'_, Roster> {
        self.roster.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Roster> {
        self.roster.write().unwrap_or_else(PoisonError::into_inner)
    }
}
