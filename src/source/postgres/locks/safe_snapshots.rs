//! Deferrable readers that wait until the serializable writers before them have ended.

use crate::sample::{Blocker, Layer, SAFE_SNAPSHOT, Session, Wait, WaitAge};
use crate::source::postgres::sessions::{Backends, awaits_safe_snapshot};
use crate::source::{BatchResults, Query, query};

const SAFE_SNAPSHOTS: Query = query!("postgres/poll/safe_snapshots");

fn readers(backends: &Backends) -> impl Iterator<Item = &Session> {
    backends
        .sessions
        .iter()
        .filter(|one| awaits_safe_snapshot(one))
}

pub fn query(backends: &Backends) -> Option<Query> {
    let pids = Vec::from_iter(readers(backends).filter_map(|reader| reader.id.connection()));
    (!pids.is_empty()).then(|| SAFE_SNAPSHOTS.bind_ids("pids", pids))
}

/// A prepared transaction comes as the pid 0, and is a holder that cannot be seen.
pub fn waits(results: &mut BatchResults, backends: &Backends) -> Vec<Wait> {
    let pairs = results.rows(&SAFE_SNAPSHOTS).unwrap_or_default();
    let wait = |reader: &Session| {
        let own = pairs
            .iter()
            .filter(|row| row.get("pid") == reader.id.connection());
        let writers = own
            .filter_map(|row| row.get("blocker"))
            .filter(|pid| *pid != 0);
        Wait {
            waiter: reader.id.clone(),
            layer: Layer::Metadata,
            object: SAFE_SNAPSHOT.to_owned(),
            mode: None,
            age: WaitAge::AtMostSeconds(reader.statement_seconds.unwrap_or(0.0)),
            blockers: writers
                .map(|pid| Blocker::shown(backends.session_of(pid)))
                .collect(),
        }
    };
    readers(backends).map(wait).collect()
}
