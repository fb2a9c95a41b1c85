//! Bounds the logins in flight, in all and for each address. A login costs both sides more CPU than many polls, and
//! hundreds at once would all miss their deadline and then all try again.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use crate::config::ServerUrl;
use crate::sample::{Outage, OutageReason};
use crate::source::Limits;

const MAX_IN_ALL: usize = 16;
const MAX_PER_ADDRESS: usize = 4;
/// A login that takes longer is waiting for its server, and must not keep other servers' logins waiting too.
const COUNTS_IN_ALL_FOR: Duration = Duration::from_secs(1);
/// One that hangs, as in a locked database, then makes room for another.
const COUNTS_FOR_ADDRESS_FOR: Duration = Limits::FAST.deadline;

const STEPS_PER_TURN: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// A target cannot be watched until it is in, and nothing says that it will fail.
    High,
    /// A second connection, or another try.
    Low,
}

struct Places {
    all: Arc<Semaphore>,
    /// Three quarters of them. Those of low priority queue here, and so never far ahead of the others.
    of_low_priority: Arc<Semaphore>,
}

type Place = [Option<OwnedSemaphorePermit>; 2];

impl Places {
    fn new(count: usize) -> Self {
        Self {
            all: Arc::new(Semaphore::new(count)),
            of_low_priority: Arc::new(Semaphore::new(count * 3 / 4)),
        }
    }

    async fn take(&self, priority: Priority) -> Place {
        let take = async |places: &Arc<Semaphore>| Arc::clone(places).acquire_owned().await.ok();
        let low = match priority {
            Priority::High => None,
            Priority::Low => take(&self.of_low_priority).await,
        };
        [low, take(&self.all).await]
    }
}

/// The way to one address, which all its targets share.
pub struct Gate {
    places: Places,
    /// When the first login since the latest answer began.
    unanswered_since: Mutex<Option<Instant>>,
}

/// Leave for one login.
pub struct Pass {
    gate: Arc<Gate>,
    at_address: Place,
    in_all: Place,
}

impl Gate {
    pub fn to(url: &ServerUrl) -> Arc<Self> {
        static GATES: LazyLock<Mutex<HashMap<String, Weak<Gate>>>> = LazyLock::new(Mutex::default);
        let address = format!("{:?}:{}", url.address, url.port);
        let mut gates = GATES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gate) = gates.get(&address).and_then(Weak::upgrade) {
            return gate;
        }
        let gate = Arc::new(Self {
            places: Places::new(MAX_PER_ADDRESS),
            unanswered_since: Mutex::default(),
        });
        gates.retain(|_, gate| gate.strong_count() > 0);
        gates.insert(address, Arc::downgrade(&gate));
        gate
    }

    /// First come, first served.
    pub async fn enter(self: Arc<Self>, priority: Priority) -> Pass {
        static IN_ALL: LazyLock<Places> = LazyLock::new(|| Places::new(MAX_IN_ALL));
        let at_address = self.places.take(priority).await;
        let in_all = IN_ALL.take(priority).await;
        self.unanswered_since().get_or_insert_with(Instant::now);
        Pass {
            gate: self,
            at_address,
            in_all,
        }
    }

    /// What those who wait here are told once two rounds of logins have had no answer.
    pub fn silence(&self) -> Option<Outage> {
        let silent = self.unanswered_since().as_ref()?.elapsed();
        (silent >= 2 * COUNTS_FOR_ADDRESS_FOR && self.places.all.available_permits() == 0).then(
            || {
                OutageReason::TimedOut
                    .because("other targets' logins to this address have no answer")
            },
        )
    }

    fn unanswered_since(&self) -> MutexGuard<'_, Option<Instant>> {
        (self.unanswered_since.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pass {
    pub async fn spend_on<T>(self, login: impl Future<Output = T>) -> T {
        let mut login = pin!(in_few_turns(login));
        let outcome = async {
            let places = [
                (self.in_all, COUNTS_IN_ALL_FOR),
                (self.at_address, COUNTS_FOR_ADDRESS_FOR - COUNTS_IN_ALL_FOR),
            ];
            for (_place, kept_for) in places {
                if let Ok(outcome) = timeout(kept_for, &mut login).await {
                    return outcome;
                }
            }
            login.await
        };
        let outcome = outcome.await;
        *self.gate.unanswered_since() = None;
        outcome
    }
}

/// The driver hashes a SCRAM password in 800 steps, and yields after each. Behind a fleet's polls that many turns
/// take seconds, so a turn is made to last many steps. For a login that waits for its server, they do nothing.
async fn in_few_turns<T>(login: impl Future<Output = T>) -> T {
    let mut login = pin!(login);
    poll_fn(|context| {
        let mut steps = (0..STEPS_PER_TURN).map(|_| login.as_mut().poll(context));
        steps.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use futures_util::future::join_all;

    use super::*;

    /// The most logins of 100 ms that were in flight at once.
    async fn peak(addresses: usize) -> usize {
        let (now, peak) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let log_in = async |number| {
            let (url, _) = ServerUrl::parse(&format!("mysql://db{}", number % addresses)).unwrap();
            let login = async {
                peak.fetch_max(now.fetch_add(1, Relaxed) + 1, Relaxed);
                tokio::time::sleep(Duration::from_millis(100)).await;
                now.fetch_sub(1, Relaxed);
            };
            Gate::to(&url)
                .enter(Priority::High)
                .await
                .spend_on(login)
                .await;
        };
        join_all((0..200).map(log_in)).await;
        peak.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn logins_are_bounded_for_an_address_and_in_all() {
        assert_eq!([peak(1).await, peak(2).await, peak(50).await], [4, 8, 16]);
    }
}
