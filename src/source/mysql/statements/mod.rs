//! Statement digests from the Performance Schema.

pub mod analysis;
pub mod names;

use crate::sample::{
    Fix, Gap, Server, StatementAnalysis, StatementDetails, Tally, Usage, WorkUnit,
};
use crate::source::statements::{Statistics, Totals, id_of};
use crate::source::{Query, ReadError, Row, Rows, SlowReader, Sql, query};
use crate::sql_text::Dialect;

const SETTINGS: Query = query!("mysql/slow/digest_settings");
const DIGESTS: Query = query!("mysql/slow/digests");
const PREPARED: Query = query!("mysql/slow/prepared_executions");
const TEXTS: Query = query!("mysql/slow/digest_texts");

const PICOSECOND: f64 = 1e-12;
/// Timers are 64 bits of picoseconds, which a hundred busy sessions fill in two days.
const TIMER_SPAN_SECONDS: f64 = u64::MAX as f64 * PICOSECOND;
/// The share of a count that is carried from one read to the next, so that one quiet read closes no finding.
const CARRIED: f64 = 0.9;
const FEW_CALLS: f64 = 100.0;

#[derive(Default)]
pub struct Digests {
    digested: RecentCount,
    prepared: RecentCount,
}

#[derive(Default)]
struct RecentCount {
    total: u64,
    recent: f64,
}

impl RecentCount {
    fn advance(&mut self, total: u64) -> f64 {
        let new = total.checked_sub(self.total).unwrap_or(total);
        self.total = total;
        self.recent = self.recent * CARRIED + new as f64;
        self.recent
    }
}

impl Statistics for Digests {
    const UNIT: WorkUnit = WorkUnit::RowsExamined;
    const DIALECT: Dialect = Dialect::MySql;

    async fn totals(&mut self, reader: SlowReader<'_>, earlier: &Tally) -> Result<Totals, Gap> {
        let mut results = reader.read(&[SETTINGS, DIGESTS, PREPARED]).await?;
        let settings = results.rows(&SETTINGS)?;
        require_digests(settings.first())?;
        let rows = results.rows(&DIGESTS)?;
        let has_digest = |row: &Row<'_>| row.optional_text("digest").is_some();
        let tally: Tally = (rows.iter().filter(has_digest))
            .map(|row| (id_of(row), usage(row, earlier.get(id_of(row)))))
            .collect();

        let executions = results.rows(&PREPARED)?.named("Com_stmt_execute");
        let prepared = self.prepared.advance(executions.unwrap_or(0));
        let digested = self.digested.advance(tally.sum().calls);

        let completeness = if !rows.iter().all(|row| has_digest(&row)) {
            Err(full_table(settings.first().text("most_digests")))
        } else if !digests_prepared(reader.server) && prepared >= digested.max(FEW_CALLS) {
            Err(Gap::new(
                "most statements are prepared on the server, and only MySQL 9.6 and later make digests of those",
                "Have the driver fill in parameters itself (useServerPrepStmts=false in JDBC, interpolateParams=true \
                 in Go), or list statement_coverage in disable_collectors.",
            ))
        } else {
            Ok(())
        };
        Ok(Totals {
            rows,
            tally,
            completeness: Some(completeness),
        })
    }

    async fn texts(&self, reader: SlowReader<'_>, digests: Vec<&str>) -> Result<Rows, ReadError> {
        let texts = TEXTS.bind("digests", Sql::list(digests, Sql::mysql_literal));
        reader.read_one(texts).await
    }

    async fn analysis(reader: SlowReader<'_>, details: &StatementDetails) -> StatementAnalysis {
        analysis::analysis(reader, details).await
    }
}

fn digests_prepared(server: &Server) -> bool {
    server.is_mysql_8_or_later() && server.version.is_at_least(9, 6)
}

fn require_digests(settings: Row<'_>) -> Result<(), Gap> {
    if !settings.is_true("is_on") || settings.text("most_digests") == "0" {
        return Err(Gap::new(
            "the Performance Schema keeps no statement digests",
            "Set performance_schema = ON, with performance_schema_digests_size above 0, in the server's option \
             file or parameter group. That needs a restart.",
        ));
    }
    if !settings.is_true("is_consumed") {
        let consumers = ["global_instrumentation", "statements_digest"].map(str::to_owned);
        return Err(Gap::new(
            "the Performance Schema has statements_digest or global_instrumentation off",
            "Enable the consumers; no restart is needed.",
        )
        .fixed_by(Fix::EnableConsumers(consumers.into())));
    }
    Ok(())
}

fn full_table(max_digests: &str) -> Gap {
    Gap::new(
        format!("the digest table is full at {max_digests} rows, so new statements are not told apart"),
        "Empty the table, which loses no baseline. If it fills again, raise performance_schema_digests_size, \
         which needs a restart.",
    )
    .fixed_by(Fix::EmptyDigests)
}

fn usage(row: Row<'_>, earlier: Option<Usage>) -> Usage {
    let count = |column| row.get::<u64>(column).unwrap_or(0);
    let calls = count("calls");
    let earlier = earlier
        .filter(|earlier| earlier.calls <= calls)
        .unwrap_or_default();
    let seconds = |column, earlier_seconds: f64| {
        let shown = count(column) as f64 * PICOSECOND;
        let wraps = ((earlier_seconds - shown) / TIMER_SPAN_SECONDS).round();
        shown + wraps.max(0.0) * TIMER_SPAN_SECONDS
    };
    Usage {
        calls,
        seconds: seconds("time", earlier.seconds),
        lock_seconds: seconds("lock_time", earlier.lock_seconds),
        work: count("work"),
        rows: count("rows_sent").saturating_add(count("rows_changed")),
        scans: count("scans"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prepared_statements_have_digests_from_mysql_9_6_on() {
        use crate::sample::{Flavor, Version};
        let has = |flavor, version| {
            digests_prepared(&Server {
                flavor,
                version: Version::parse(version),
                ..Server::default()
            })
        };
        let of_mysql =
            ["8.4.2", "9.0.1", "9.5.0", "9.6.0"].map(|version| has(Flavor::MySql, version));
        assert_eq!(of_mysql, [false, false, false, true]);
        assert!(!has(Flavor::MariaDb, "11.8.3"));
    }

    #[test]
    fn a_timer_that_wraps_keeps_rising_and_one_that_is_reset_does_not() {
        let read = |calls: u64, time: u64, earlier| {
            let rows = Rows::from_table(&format!("calls | time | work\n{calls} | {time} | NULL"));
            usage(rows.first(), earlier)
        };
        let second = 1_000_000_000_000;
        let before = read(100, u64::MAX - second, None);
        let wrapped = read(101, 2 * second, Some(before));
        assert!((wrapped.since(before).seconds - 3.0).abs() < 0.001);
        let later = read(102, 4 * second, Some(wrapped));
        assert!((later.since(wrapped).seconds - 2.0).abs() < 0.001);
        assert!((read(1, second, Some(later)).seconds - 1.0).abs() < 0.001);
    }
}
