//! What this server and this login can tell us. Asked once a slow interval, so that no poll has to guess.

use std::sync::atomic::AtomicBool;

use tokio::time::Instant;

use super::{INNODB_METRICS, SERVER};
use crate::config::Target;
use crate::sample::{
    Collector, Fix, Flavor, Gap, GapKind, Hosting, Outage, OutageReason, Privilege, Role, Server,
    Version,
};
use crate::source::{Connection, Query, ReadError, ReadErrorKind, Row, Rows, SlowReader, query};

const VARIABLES: Query = query!("mysql/poll/variables");
const SOURCES: Query = query!("mysql/poll/sources");
const INSTRUMENTS: Query = query!("mysql/poll/instruments");

const METADATA_LOCK_INSTRUMENT: &str = "wait/lock/metadata/sql/mdl";
/// Below this, `max_write_lock_count` really does change who goes first.
const FEW_WRITE_LOCKS: u64 = 10_000;

pub struct Capabilities {
    pub flavor: Flavor,
    pub has_process: bool,
    pub lets_readers_overtake: bool,
    /// The Performance Schema's list of threads leaves some sessions out, as the counters have shown.
    pub lacks_threads: AtomicBool,
    identity: String,
    variables: Rows,
    version: Version,
    hosting: Hosting,
    account: String,
    performance_schema_is_on: bool,
    has_source: bool,
    instruments: Result<Rows, ReadError>,
    read_at: Instant,
}

impl Capabilities {
    /// `earlier` is from the same connection, and spares the server what cannot have changed.
    pub async fn read(connection: &mut Connection, earlier: Option<Self>) -> Result<Self, Outage> {
        let lost = |error| OutageReason::ConnectionLost.because(error);
        connection.forget_refusals();
        let mut batch = vec![SERVER, INSTRUMENTS, SOURCES];
        // A connection keeps the global privileges that it logged in with.
        let had_process = earlier.as_ref().is_some_and(|earlier| earlier.has_process);
        batch.extend((!had_process).then_some(INNODB_METRICS));
        let mut results = connection.read(&batch).await?;
        let facts = results.rows(&SERVER).map_err(lost)?;
        let identity = facts.first().text("identity");
        let variables = match earlier.filter(|earlier| earlier.identity == identity) {
            Some(earlier) => earlier.variables,
            None => connection.read_one(VARIABLES).await?.map_err(lost)?,
        };
        let sources = results.rows(&SOURCES).unwrap_or_default();
        Ok(Self {
            has_source: sources.first().get::<u64>("channels") > Some(0),
            ..Self::new(
                facts.first(),
                &variables,
                results.rows(&INSTRUMENTS),
                results.rows(&INNODB_METRICS).err(),
            )
        })
    }

    /// For a slow read, so that it words a gap just as the fast poll does.
    pub(super) async fn read_slowly(reader: SlowReader<'_>) -> Result<Self, ReadError> {
        let batch = [SERVER, VARIABLES, INSTRUMENTS, INNODB_METRICS];
        let mut results = reader.read(&batch).await?;
        Ok(Self::new(
            results.rows(&SERVER)?.first(),
            &results.rows(&VARIABLES)?,
            results.rows(&INSTRUMENTS),
            results.rows(&INNODB_METRICS).err(),
        ))
    }

    pub(super) fn new(
        facts: Row<'_>,
        variables: &Rows,
        instruments: Result<Rows, ReadError>,
        metrics_error: Option<ReadError>,
    ) -> Self {
        let variable = |name| variables.named::<String>(name);
        let flavor = match facts.text("version") {
            version if version.contains("MariaDB") => Flavor::MariaDb,
            _ => Flavor::MySql,
        };
        Self {
            flavor,
            has_process: metrics_error.is_none_or(|error| error.kind != ReadErrorKind::Forbidden),
            lets_readers_overtake: facts
                .get("max_write_lock_count")
                .is_some_and(|count: u64| count < FEW_WRITE_LOCKS),
            identity: facts.text("identity").to_owned(),
            variables: variables.clone(),
            version: Version::parse(facts.text("version")),
            hosting: match variable("basedir") {
                _ if variable("aurora_version").is_some() => Hosting::Aurora,
                Some(path) if path.starts_with("/rdsdbbin/") => Hosting::Rds,
                _ => Hosting::SelfManaged,
            },
            account: facts.text("monitor_user").to_owned(),
            performance_schema_is_on: variable("performance_schema")
                .is_some_and(|value| value == "ON"),
            has_source: false,
            lacks_threads: AtomicBool::new(false),
            instruments,
            read_at: Instant::now(),
        }
    }

    pub fn is_stale(&self, target: &Target) -> bool {
        self.read_at.elapsed() >= target.settings.slow_interval
    }

    /// `facts` is the row of [`SERVER`].
    pub fn server(&self, facts: Row<'_>) -> Server {
        // An Aurora writer that applies another cluster's binary log is read-only too.
        // MariaDB 12 has words for `read_only`, and several of them mean on.
        let is_read_only = !matches!(facts.text("read_only"), "0" | "OFF");
        let is_replica = facts.is_true("is_storage_read_only")
            || self.hosting != Hosting::Aurora && (is_read_only || self.has_source);
        Server {
            identity: facts.text("identity").to_owned(),
            flavor: self.flavor,
            version: self.version,
            role: if is_replica {
                Role::Replica
            } else {
                Role::Primary
            },
            uptime_seconds: None,
            hosting: self.hosting,
        }
    }

    /// MySQL 5.7 and MariaDB keep InnoDB's locks in `information_schema`, and count no errors.
    pub fn is_legacy(&self) -> bool {
        self.flavor == Flavor::MariaDb || self.version.major < 8
    }

    /// Whether the server has, and we may read, what `collector` needs.
    pub fn allow(&self, collector: Collector) -> Result<(), Gap> {
        match collector {
            Collector::Sessions
                if self.performance_schema().is_ok() && self.flavor != Flavor::MariaDb =>
            {
                Ok(())
            }
            Collector::Transactions if self.records_transactions() => Ok(()),
            Collector::Sessions
            | Collector::Transactions
            | Collector::HistoryList
            | Collector::Deadlocks => self.process(),
            Collector::RowLocks if self.is_legacy() => self.process(),
            // These tables are filled by InnoDB, also while the Performance Schema is off.
            Collector::RowLocks => self.process().and_then(|()| self.select().map(drop)),
            Collector::Locks => self
                .instrument(METADATA_LOCK_INSTRUMENT)
                .and_then(|()| self.consumers(&["global_instrumentation"])),
            Collector::SessionDetails => self.consumers(&[
                "global_instrumentation",
                "thread_instrumentation",
                "events_statements_current",
                "events_statements_history",
            ]),
            Collector::MetadataDeadlocks if self.is_legacy() => Err(Gap::new(
                "only MySQL 8.0 and later count errors by number",
                "Nothing on this server fixes it. Look for error 1213 in the applications' logs during migrations, \
                 and list metadata_deadlocks in disable_collectors.",
            )),
            Collector::MetadataDeadlocks => self.process().and_then(|()| self.instrument("error")),
            _ => Ok(()),
        }
    }

    pub fn records_transactions(&self) -> bool {
        let parts = [
            "transaction",
            "global_instrumentation",
            "thread_instrumentation",
            "events_transactions_current",
        ];
        self.performance_schema()
            .is_ok_and(|rows| parts.into_iter().all(|part| is_enabled(rows, part)))
    }

    /// The instruments and consumers, if the Performance Schema is on and readable.
    pub fn performance_schema(&self) -> Result<&Rows, Gap> {
        if self.performance_schema_is_on {
            return self.select();
        }
        let remedy = if self.is_legacy() {
            "Set performance_schema = ON and performance_schema_instrument = 'wait/lock/metadata/sql/mdl=ON' \
             in the server's option file or parameter group. That needs a restart."
        } else {
            "Set performance_schema = ON in the server's option file or parameter group. That needs a restart."
        };
        let mut gap = Gap::new("the Performance Schema is off", remedy)
            .fixed_at_start_by("performance_schema=ON");
        if self.is_legacy() {
            gap = gap.fixed_at_start_by(format!(
                "performance_schema_instrument={METADATA_LOCK_INSTRUMENT}=ON"
            ));
        }
        // So that one visit to the server fixes it all.
        if let Err(missing) = self.select() {
            gap.fixes = missing.fixes;
        }
        Err(gap)
    }

    /// For a lock table that lacks even our own lock.
    pub fn unrecorded_locks(&self) -> Gap {
        Gap::new(
            "the Performance Schema is not recording metadata locks",
            "Enable the instrument; if it is on, raise performance_schema_max_metadata_locks, which needs a restart.",
        )
        .fixed_by(Fix::EnableInstrument(METADATA_LOCK_INSTRUMENT.into()))
    }

    fn select(&self) -> Result<&Rows, Gap> {
        self.instruments.as_ref().map_err(|error| match error.kind {
            // We cannot look, but these versions come with the instrument off.
            ReadErrorKind::Forbidden if self.is_legacy() && self.performance_schema_is_on => self
                .missing_grant(Privilege::PerformanceSchema)
                .fixed_by(Fix::EnableInstrument(METADATA_LOCK_INSTRUMENT.into())),
            ReadErrorKind::Forbidden => self.missing_grant(Privilege::PerformanceSchema),
            _ => error.clone().into(),
        })
    }

    pub(super) fn process(&self) -> Result<(), Gap> {
        if self.has_process {
            return Ok(());
        }
        let mut gap = self.missing_grant(Privilege::Process);
        // While sessions are hidden no poll gets as far as the locks, so what those lack is told here.
        if let Err(next) = self.allow(Collector::Locks) {
            gap.remedy = format!("Grant it. Also, {}. {}", next.reason, next.remedy);
            gap.fixes.extend(next.fixes);
            gap.start_options = next.start_options;
        }
        Err(gap)
    }

    pub(super) fn missing_grant(&self, privilege: Privilege) -> Gap {
        let ((name, scope), account) = (privilege.name_and_scope(), self.account.clone());
        let reason = format!("the user {account} lacks {name} on {scope}");
        Gap::new(reason, "Grant it. No restart is needed.")
            .of_kind(GapKind::Privilege)
            .fixed_by(Fix::Grant { privilege, account })
    }

    pub(super) fn instrument(&self, name: &str) -> Result<(), Gap> {
        if is_enabled(self.performance_schema()?, name) {
            return Ok(());
        }
        let remedy = format!(
            "Enable it; no restart is needed, but what began earlier stays unseen. \
             To keep it on, add performance_schema_instrument = '{name}=ON' to the server's options or parameter group."
        );
        Err(Gap::new(format!("the instrument {name} is off"), remedy)
            .fixed_by(Fix::EnableInstrument(name.into())))
    }

    pub(super) fn consumers(&self, names: &[&str]) -> Result<(), Gap> {
        let rows = self.performance_schema()?;
        let off = names.iter().filter(|name| !is_enabled(rows, name));
        let off: Vec<String> = off.map(ToString::to_string).collect();
        if off.is_empty() {
            return Ok(());
        }
        let remedy = "Enable the consumers; no restart is needed. To keep them on, add performance_schema_consumer_NAME = ON to the server's options or parameter group.";
        let reason = format!("the Performance Schema has {} off", off.join(" and "));
        Err(Gap::new(reason, remedy).fixed_by(Fix::EnableConsumers(off)))
    }
}

fn is_enabled(instruments: &Rows, name: &str) -> bool {
    instruments.named_text(name) == Some("YES")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_only_is_a_number_or_a_word() {
        let role = |read_only| {
            let facts = Rows::from_table(&format!(
                "version | read_only\n12.0.2-MariaDB | {read_only}"
            ));
            let capabilities =
                Capabilities::new(facts.first(), &Rows::default(), Ok(Rows::default()), None);
            capabilities.server(facts.first()).role
        };
        assert_eq!(["0", "OFF"].map(role), [Role::Primary; 2]);
        assert_eq!(
            ["1", "ON", "NO_LOCK_NO_ADMIN"].map(role),
            [Role::Replica; 3]
        );
    }

    #[test]
    fn auroras_role_follows_innodb_read_only_and_only_the_writer_has_a_history_list() {
        let variables = Rows::from_table("variable_name | value \n aurora_version | 3.04.0");
        let facts = Rows::from_table(
            "version | is_replica | is_storage_read_only
             8.0.28  | 1          | 0
             8.0.28  | 1          | 1",
        );
        let described = |facts| {
            let server =
                Capabilities::new(facts, &variables, Ok(Rows::default()), None).server(facts);
            assert!(server.is_aurora() && server.is_on_rds());
            (
                server.role,
                crate::source::mysql::keeps_history_list(&server),
            )
        };
        let roles: Vec<_> = facts.iter().map(described).collect();
        assert_eq!(roles, [(Role::Primary, true), (Role::Replica, false)]);
    }
}
