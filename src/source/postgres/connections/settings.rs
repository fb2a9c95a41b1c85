//! Connection limits and time-outs, from catalogs that any role may read.

use std::sync::Arc;

use crate::sample::{Account, Gap, ServerSettings, SlowSample, Timeout, TimeoutOverride};
use crate::source::{Query, Row, Rows, SlowRead, SlowReader, query};

const ACCOUNTS: Query = query!("postgres/slow/accounts");
const DATABASE_LIMITS: Query = query!("postgres/slow/database_limits");
const TIMEOUTS: Query = query!("postgres/slow/timeouts");
const WORK_MEM: Query = query!("postgres/slow/work_mem");

pub struct Accounts;

impl SlowRead for Accounts {
    const FOLLOWS_WORK: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.accounts = None;
        let rows = reader.read_one(ACCOUNTS).await?;
        slow.accounts = Some(rows.iter().map(account).collect());
        Ok(())
    }
}

fn account(row: Row<'_>) -> Account {
    let is_administrator = row.is_true("is_administrator");
    Account {
        user: row.text("rolname").to_owned(),
        host: None,
        // No limit is -1, which does not parse.
        connection_limit: row.get("rolconnlimit").filter(|_| !is_administrator),
        is_administrator,
        is_ours: row.is_true("is_ours"),
        may_be_locked: false,
    }
}

pub struct Settings;

impl SlowRead for Settings {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.settings = None;
        let batch = [DATABASE_LIMITS, TIMEOUTS, WORK_MEM];
        let mut results = reader.read(&batch).await?;
        let timeouts = results.rows(&TIMEOUTS)?;
        slow.settings = Some(Arc::new(ServerSettings {
            database_limits: results
                .rows(&DATABASE_LIMITS)?
                .iter()
                .filter_map(|row| row.get("datname").zip(row.get("datconnlimit")))
                .collect(),
            idle_in_transaction_timeout: timeout(&timeouts, "idle_in_transaction_session_timeout"),
            idle_session_timeout: timeout(&timeouts, "idle_session_timeout"),
            transaction_timeout: timeout(&timeouts, "transaction_timeout"),
            work_mem_bytes: results.rows(&WORK_MEM)?.first().get("work_mem_bytes"),
        }));
        Ok(())
    }
}

fn timeout(rows: &Rows, name: &str) -> Timeout {
    let mut timeout = Timeout::default();
    for row in rows.iter().filter(|row| row.text("name") == name) {
        let seconds = seconds(row.text("value"));
        if row.is_true("is_server_wide") {
            timeout.server_wide = seconds;
        } else {
            timeout
                .overrides
                .extend(seconds.map(|seconds| TimeoutOverride {
                    user: row.get("rolname"),
                    database: row.get("datname"),
                    seconds,
                }));
        }
    }
    timeout
}

/// A role's setting is stored as it was typed: `30000`, `30s`, `1.5 min`.
fn seconds(value: &str) -> Option<f64> {
    let value = value.trim();
    let milliseconds = value.parse::<f64>().ok().filter(|number| *number >= 0.0);
    milliseconds
        .map(|number| number / 1000.0)
        .or_else(|| Some(humantime::parse_duration(value).ok()?.as_secs_f64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_setting_wins_whatever_its_unit() {
        let rows = Rows::from_table(
            "name | is_server_wide | rolname | datname | value
             t    | t              | NULL    | NULL    | 0
             t    | f              | web     | shop    | 1.5 min
             t    | f              | web     | NULL    | 30s
             t    | f              | NULL    | shop    | 500",
        );
        let timeout = timeout(&rows, "t");
        let seconds = [("web", "shop"), ("web", "b"), ("a", "shop"), ("a", "b")]
            .map(|(user, database)| timeout.seconds_for(user, database).unwrap());
        assert_eq!(seconds, [90.0, 30.0, 0.5, 0.0]);
    }
}
