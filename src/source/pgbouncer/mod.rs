//! The poll of PgBouncer's console. Columns come and go between versions, so all are read by name.

mod settings;
mod sockets;

use tokio::time::Instant;

use self::settings::Configuration;
use super::{Connection, Query, ReadError, ReadErrorKind, Row, Rows, query};
use crate::config::Target;
use crate::sample::{Collector, Flavor, Outage, OutageReason, Pooler, PoolerPool, Sample, Version};

const VERSION: Query = query!("pgbouncer/poll/version");
const CONFIG: Query = query!("pgbouncer/poll/config");
const DATABASES: Query = query!("pgbouncer/poll/databases");
const USERS: Query = query!("pgbouncer/poll/users");
const POOLS: Query = query!("pgbouncer/poll/pools");
const SERVERS: Query = query!("pgbouncer/poll/servers");
const CLIENTS: Query = query!("pgbouncer/poll/clients");
const STATS: Query = query!("pgbouncer/poll/stats");

/// The console's own database, which every list includes.
const CONSOLE: &str = "pgbouncer";

#[derive(Default)]
pub(super) struct Watcher {
    known: Option<Known>,
}

struct Known {
    version: Version,
    configuration: Configuration,
    read_at: Instant,
}

impl Watcher {
    pub async fn poll(
        &mut self,
        connection: &mut Connection,
        target: &Target,
    ) -> Result<Sample, Outage> {
        let mut sample = Sample {
            taken: super::now(),
            ..Sample::default()
        };
        sample.server.flavor = Flavor::PgBouncer;
        let outcome = self.read(connection, target, &mut sample).await;
        // Whoever is let into the console may run every command, so a refusal means that this is no console.
        match outcome? {
            Err(error) if error.kind != ReadErrorKind::Missing => {
                let why = format!("this does not answer like PgBouncer's console: {error}");
                return Err(OutageReason::Misconfigured.because(why));
            }
            outcome => sample.coverage.record(Collector::Sessions, outcome),
        };
        Ok(sample)
    }

    async fn read(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        sample: &mut Sample,
    ) -> Result<Result<(), ReadError>, Outage> {
        let commands = [POOLS, SERVERS, CLIENTS, STATS];
        let [pools, servers, clients, stats] = match read_all(connection, commands).await? {
            Ok(all) => all,
            Err(error) => return Ok(Err(error)),
        };
        sample.taken = super::now();
        let pools: Vec<PoolerPool> = without_console(&pools).map(pool).collect();
        // A wildcard entry adds databases as clients ask for them.
        let is_fresh = |known: &Known| {
            let settings = &known.configuration.settings;
            known.read_at.elapsed() < target.settings.slow_interval
                && pools
                    .iter()
                    .all(|pool| settings.database(&pool.database).is_some())
        };
        let known = match self.known.take().filter(is_fresh) {
            Some(known) => known,
            None => match read_all(connection, [VERSION, CONFIG, DATABASES, USERS]).await? {
                Ok(all) => Known::new(all),
                Err(error) => return Ok(Err(error)),
            },
        };
        // The console tells neither its process nor its uptime.
        sample.server.identity = known.version.to_string();
        sample.server.version = known.version;
        sample.sessions = sockets::clients(&clients);
        sample.connections_used = Some(clients.iter().count() as u64);
        sample.connections_limit = known.configuration.max_client_conn;
        sample.pooler = Some(Pooler {
            settings: known.configuration.settings.clone(),
            pools,
            servers: sockets::servers(&servers, &clients),
        });
        sample.traffic.transactions_total = without_console(&stats).try_fold(0, |sum: u64, row| {
            sum.checked_add(row.get("total_xact_count")?)
        });
        self.known = Some(known);
        Ok(Ok(()))
    }
}

impl Known {
    fn new([version, config, databases, users]: [Rows; 4]) -> Self {
        let version = version.first().text("version");
        Self {
            version: Version::parse(version.trim_start_matches(|c: char| !c.is_ascii_digit())),
            configuration: Configuration::new(&config, &databases, &users),
            read_at: Instant::now(),
        }
    }
}

async fn read_all(
    connection: &mut Connection,
    commands: [Query; 4],
) -> Result<Result<[Rows; 4], ReadError>, Outage> {
    let mut results = connection.read(&commands).await?;
    let [a, b, c, d] = commands.map(|command| results.rows(&command));
    Ok(a.and_then(|a| Ok([a, b?, c?, d?])))
}

fn without_console(rows: &Rows) -> impl Iterator<Item = Row<'_>> {
    rows.iter().filter(|row| row.text("database") != CONSOLE)
}

fn pool(row: Row<'_>) -> PoolerPool {
    let count = |column| row.get::<u64>(column).unwrap_or(0);
    PoolerPool {
        database: row.text("database").to_owned(),
        user: row.text("user").to_owned(),
        mode: row.get("pool_mode").unwrap_or_default(),
        clients_active: count("cl_active"),
        clients_waiting: count("cl_waiting"),
        wait_max_seconds: split_seconds(row, "maxwait", "maxwait_us"),
        servers_active: count("sv_active"),
        servers_spare: ["sv_idle", "sv_used", "sv_tested", "sv_login"]
            .map(count)
            .into_iter()
            .fold(0, u64::saturating_add),
    }
}

fn split_seconds(row: Row<'_>, whole: &str, microseconds: &str) -> f64 {
    row.seconds(whole).unwrap_or(0.0) + row.seconds(microseconds).unwrap_or(0.0) / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{PoolMode, SessionId, SessionKind, SessionState};

    /// Tables with the columns that later versions document, composed, not captured from a running pooler.
    macro_rules! newer {
        ($name:literal) => {
            Rows::from_table(include_str!(concat!(
                "../../../tests/fixtures/pgbouncer/newer-",
                $name,
                ".txt"
            )))
        };
    }

    #[test]
    fn added_columns_shift_nothing() {
        let rows = newer!("pools");
        let pools: Vec<PoolerPool> = without_console(&rows).map(pool).collect();
        let expected = PoolerPool {
            database: "shop".into(),
            user: "web".into(),
            mode: PoolMode::Transaction,
            clients_active: 2,
            clients_waiting: 1,
            wait_max_seconds: 3.25,
            servers_active: 1,
            servers_spare: 1,
        };
        assert_eq!(pools, [expected]);
    }

    #[test]
    fn renamed_columns_and_users_own_limits_are_read() {
        let read = Configuration::new(&newer!("config"), &newer!("databases"), &newer!("users"));
        let settings = read.settings;
        let shop = settings.database("shop").unwrap();
        let limits =
            ["web", "batch", "capped"].map(|user| settings.pool_limit(shop, user).unwrap());
        assert_eq!(limits, [25, 4, 7]);
        assert_eq!(read.max_client_conn, Some(500));
        assert_eq!(settings.max_prepared_statements, Some(200));
        assert_eq!(settings.databases.len(), 1);
    }

    #[test]
    fn clients_are_known_by_their_ids_and_linked_from_both_ends() {
        let clients = newer!("clients");
        let sessions = sockets::clients(&clients);
        let state = |id| sessions.get(&SessionId::Connection(id)).unwrap().state;
        assert_eq!(
            [11, 12, 13].map(state),
            [
                SessionState::Active,
                SessionState::Waiting,
                SessionState::Idle
            ]
        );
        assert_eq!(
            sessions.get(&SessionId::Connection(14)).unwrap().kind,
            SessionKind::Monitor
        );
        // The second server's client moved on between the two commands.
        let links: Vec<_> = sockets::servers(&newer!("servers"), &clients)
            .into_iter()
            .map(|server| (server.pid, server.client))
            .collect();
        assert_eq!(links, [(812, Some(SessionId::Connection(11))), (813, None)]);
    }
}
