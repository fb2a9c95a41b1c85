//! How long each wait has lasted, where the server times only the statement.

use std::collections::HashMap;

use crate::sample::{Layer, Sample, SessionId, Wait, WaitAge};

#[derive(Default)]
pub struct WaitClock {
    seconds_at_previous: HashMap<(SessionId, Layer), f64>,
}

impl WaitClock {
    /// The seconds of each of the sample's waits. One that the previous poll did not see began after it,
    /// so an ALTER that worked for an hour has not waited for an hour.
    pub fn time(&mut self, sample: &Sample, previous: Option<&Sample>) -> Vec<f64> {
        let key = |wait: &Wait| (wait.waiter.clone(), wait.layer);
        let time = |wait: &Wait| match wait.age {
            WaitAge::Seconds(seconds) => seconds,
            WaitAge::AtMostSeconds(bound) => {
                let earlier = self.seconds_at_previous.get(&key(wait)).copied();
                let watched = previous.filter(|previous| {
                    earlier.is_some() || previous.coverage.sees(wait.layer.collector())
                });
                let observed = watched.map(|previous| {
                    earlier.unwrap_or(0.0) + sample.taken.seconds_since(previous.taken)
                });
                let session = sample.sessions.get(&wait.waiter);
                let statement = session.and_then(|session| session.statement_seconds);
                // A process that runs no statement may be days older than its wait.
                let is_untimed = session.is_some_and(|one| one.connected_seconds.is_some())
                    && statement.is_none();
                let observed = observed.or(is_untimed.then_some(0.0));
                observed.into_iter().chain(statement).fold(bound, f64::min)
            }
        };
        let seconds: Vec<f64> = sample.waits.iter().map(time).collect();
        let keys = sample.waits.iter().map(key);
        // A brief one began since the poll before, and MySQL may tell no more than that.
        let elapsed = previous.map_or(0.0, |previous| sample.taken.seconds_since(previous.taken));
        let brief = sample.brief_waits.iter().map(|wait| (key(wait), elapsed));
        self.seconds_at_previous = keys.zip(seconds.iter().copied()).chain(brief).collect();
        seconds
    }
}
