//! The server's facts and counters. While no session does anything they stand still, and one reading serves a few polls.

use std::time::Duration;

use super::SERVER;
use super::sessions::shared_names::SharedNames;
use super::storage::horizon::HORIZON;
use crate::config::{Settings, Target};
use crate::sample::{Collector, Moment, Outage, OutageReason, Server};
use crate::source::schedule::pace::is_fresh;
use crate::source::{self, BatchResults, Query, ReadError, Rows, query};

const DATABASES: Query = query!("postgres/poll/databases").frequent();
const DATABASE_LOGINS: Query = query!("postgres/poll/database_logins").frequent();

/// A reloaded setting, or a client that comes and goes between two polls, shows within this time.
const MAX_USE: Duration = Duration::from_secs(5);
const READINGS_PER_WINDOW: u32 = 6;

pub struct Facts {
    pub taken: Moment,
    pub server: Rows,
    pub databases: Result<Rows, ReadError>,
    pub logins: Rows,
    pub horizon: Option<Result<Rows, ReadError>>,
}

impl Facts {
    /// The horizon is last, and goes after the sessions if they share a batch.
    pub fn queries(server: &Server, names: &SharedNames, target: &Target) -> [Vec<Query>; 2] {
        let mut first = vec![SERVER];
        if let Ok(oids) = names.database_oids() {
            first.push(DATABASES.bind("oids", oids.clone()));
            first.extend((server.version.major >= 14).then(|| DATABASE_LOGINS.bind("oids", oids)));
        }
        let last = target.collects(Collector::XminHorizon).then_some(HORIZON);
        [first, Vec::from_iter(last)]
    }

    pub fn new(results: &mut BatchResults, names: &SharedNames) -> Result<Self, Outage> {
        let lost = |error| OutageReason::ConnectionLost.because(error);
        Ok(Self {
            taken: source::now(),
            server: results.rows(&SERVER).map_err(lost)?,
            databases: (results.take(&DATABASES))
                .unwrap_or_else(|| names.database_oids().map(|_| Rows::default())),
            logins: results.rows(&DATABASE_LOGINS).unwrap_or_default(),
            horizon: results.take(&HORIZON),
        })
    }

    pub fn are_fresh(&self, settings: &Settings) -> bool {
        is_fresh(self.taken, MAX_USE, READINGS_PER_WINDOW, settings)
    }
}
