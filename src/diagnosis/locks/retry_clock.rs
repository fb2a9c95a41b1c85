//! A session that gives up and at once tries again is as stuck as one that never gives up.

use std::collections::HashMap;

use super::wait_graph::WaitGraph;
use crate::sample::{Moment, Sample, SessionId};

#[derive(Default)]
pub struct RetryClock {
    /// Of those that waited at the previous poll.
    tries: HashMap<SessionId, Tries>,
}

struct Tries {
    object: String,
    root: SessionId,
    /// When the first began, on the monotonic clock.
    since_seconds: f64,
    are_several: bool,
}

impl RetryClock {
    /// For those that poll after poll wait for one object, behind one transaction.
    pub fn add_earlier_tries(
        &mut self,
        graph: &mut WaitGraph<'_>,
        now: Moment,
        previous: Option<&Sample>,
    ) {
        let mut earlier = std::mem::take(&mut self.tries);
        let elapsed = previous.map(|previous| now.seconds_since(previous.taken));
        for waiter in &mut graph.waiters {
            let Some(root) = waiter.roots.first().and_then(|at| graph.roots.get(*at)) else {
                continue;
            };
            let goes_on = |tries: &Tries| {
                tries.object == waiter.wait.object
                    && tries.root == root.session.id
                    && elapsed.is_some_and(|elapsed| {
                        root.session.held_seconds() >= elapsed
                            && (tries.are_several || waiter.seconds < elapsed)
                    })
            };
            let tries = match earlier.remove(&waiter.session.id).filter(goes_on) {
                Some(tries) => {
                    waiter.seconds = waiter
                        .seconds
                        .max(now.monotonic_seconds - tries.since_seconds);
                    Tries {
                        are_several: true,
                        ..tries
                    }
                }
                None => Tries {
                    object: waiter.wait.object.clone(),
                    root: root.session.id.clone(),
                    since_seconds: now.monotonic_seconds - waiter.seconds,
                    are_several: false,
                },
            };
            self.tries.insert(waiter.session.id.clone(), tries);
        }
    }
}
