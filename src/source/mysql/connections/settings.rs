//! Accounts' connection limits, and the server's time-outs.

use std::sync::Arc;

use crate::sample::{Account, Fix, Gap, GapKind, Privilege, ServerSettings, SlowSample, Timeout};
use crate::source::mysql::SERVER;
use crate::source::{Query, ReadErrorKind, Row, SlowRead, SlowReader, query};

const ACCOUNTS: Query = query!("mysql/slow/accounts");
const TIMEOUTS: Query = query!("mysql/slow/timeouts");

const ADMINISTRATORS: [&str; 5] = [
    "root",
    "mysql",
    "debian-sys-maint",
    "rdsadmin",
    "rdsrepladmin",
];

pub struct Accounts;

impl SlowRead for Accounts {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.accounts = None;
        let mut results = reader.read(&[SERVER, ACCOUNTS]).await?;
        match results.rows(&ACCOUNTS) {
            Ok(rows) => slow.accounts = Some(rows.iter().map(account).collect()),
            Err(error) if error.kind == ReadErrorKind::Forbidden => {
                let facts = results.rows(&SERVER)?;
                return Err(missing_grant(facts.first().text("monitor_user")));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

fn missing_grant(account: &str) -> Gap {
    Gap::new(
        format!("the user {account} may not read them in mysql.user"),
        "Grant these three columns, which hold no password hash, or list role_limits in disable_collectors.",
    )
    .of_kind(GapKind::Privilege)
    .fixed_by(Fix::Grant { privilege: Privilege::AccountLimits, account: account.to_owned() })
}

fn account(row: Row<'_>) -> Account {
    let user = row.text("user");
    let limit = |column| row.get::<u64>(column).filter(|limit| *limit > 0);
    Account {
        user: user.to_owned(),
        host: row.get("host"),
        connection_limit: limit("max_user_connections").or(limit("default_limit")),
        is_administrator: ADMINISTRATORS.contains(&user)
            || user.starts_with("mysql.")
            || user.starts_with("mariadb."),
        is_ours: row.is_true("is_ours"),
    }
}

pub struct Settings;

impl SlowRead for Settings {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.settings = None;
        let variables = reader.read_one(TIMEOUTS).await?;
        let timeout = |name| Timeout {
            server_wide: variables.first().get_if_present(name),
            overrides: Vec::new(),
        };
        slow.settings = Some(Arc::new(ServerSettings {
            idle_in_transaction_timeout: timeout("idle_transaction_timeout"),
            idle_session_timeout: timeout("wait_timeout"),
            ..ServerSettings::default()
        }));
        Ok(())
    }
}
