//! The server's facts and counters. While no session does anything they stand still, and one reading serves a few polls.

use std::time::Duration;

use super::counters::{Counters, Totals};
use super::sessions::shared_names::SharedNames;
use super::storage::horizon::HORIZON;
use super::{SERVER, other_server, server, setting_is_off};
use crate::config::{Settings, Target};
use crate::sample::{Collector, Fix, Gap, GapKind, Moment, Outage, OutageReason, Server, Version};
use crate::source::schedule::pace::is_fresh;
use crate::source::{self, BatchResults, Connection, Query, Row, Rows, query};

const DATABASES: Query = query!("postgres/poll/databases").frequent();
const DATABASE_LOGINS: Query = query!("postgres/poll/database_logins").frequent();

/// A reloaded setting, or a client that comes and goes between two polls, shows within this time.
const MAX_USE: Duration = Duration::from_secs(5);
const READINGS_PER_WINDOW: u32 = 6;

pub struct Facts {
    pub taken: Moment,
    pub server: Server,
    pub connections_limit: Option<u64>,
    pub allows_prepared: bool,
    pub tracks_activities: bool,
    pub sees_all_sessions: Result<(), Gap>,
    pub totals: Result<Totals, Gap>,
    pub horizon: Option<Result<Rows, Gap>>,
}

impl Facts {
    /// In one batch with `sessions`, whose results are left. Fails if the server is not the `expected` one.
    pub async fn read_with(
        sessions: Vec<Query>,
        connection: &mut Connection,
        target: &Target,
        expected: &Server,
        names: &SharedNames,
        counters: &mut Counters,
    ) -> Result<(Self, BatchResults), Outage> {
        let mut batch = vec![SERVER];
        if let Ok(oids) = names.database_oids() {
            batch.push(DATABASES.bind("oids", oids.clone()));
            batch
                .extend((expected.version.major >= 14).then(|| DATABASE_LOGINS.bind("oids", oids)));
        }
        batch.extend(sessions);
        batch.extend(target.collects(Collector::XminHorizon).then_some(HORIZON));
        let mut results = connection.read(&batch).await?;
        Ok((Self::new(&mut results, expected, names, counters)?, results))
    }

    fn new(
        results: &mut BatchResults,
        expected: &Server,
        names: &SharedNames,
        counters: &mut Counters,
    ) -> Result<Self, Outage> {
        let lost = |error| OutageReason::ConnectionLost.because(error);
        let rows = results.rows(&SERVER).map_err(lost)?;
        let (row, server) = (rows.first(), server(rows.first()));
        if server.identity != expected.identity {
            return Err(other_server());
        }
        counters.follow(&server);
        let databases = match row.is_true("tracks_counts") {
            true => (results.take(&DATABASES))
                .unwrap_or_else(|| names.database_oids().map(|_| Rows::default()))
                .map_err(Gap::from),
            false => Err(setting_is_off("track_counts")),
        };
        let logins = results.rows(&DATABASE_LOGINS).unwrap_or_default();
        Ok(Self {
            taken: source::now(),
            connections_limit: row.get("connections_limit"),
            allows_prepared: row.is_true("allows_prepared"),
            tracks_activities: row.is_true("tracks_activities"),
            sees_all_sessions: sees_all_sessions(row),
            totals: databases.map(|databases| counters.advance(&server, &databases, &logins)),
            horizon: results.take(&HORIZON).map(|rows| Ok(rows?)),
            server,
        })
    }

    pub fn are_fresh(&self, settings: &Settings) -> bool {
        is_fresh(self.taken, MAX_USE, READINGS_PER_WINDOW, settings)
    }
}

/// Without the privilege the server gives no error, only NULLs for other roles' sessions.
pub fn sees_all_sessions(facts: Row<'_>) -> Result<(), Gap> {
    if facts.is_true("sees_all_sessions") {
        return Ok(());
    }
    let role = facts.text("monitor_user").to_owned();
    let remedy = "Grant pg_monitor to the role, and let it inherit. No restart is needed.";
    let inherit = Version::parse(facts.text("version")).major >= 16;
    let reason = format!("the role {role} lacks the privileges of pg_monitor");
    Err(Gap::new(reason, remedy)
        .of_kind(GapKind::Privilege)
        .fixed_by(Fix::GrantPgMonitor { role, inherit }))
}
