//! Accounts' connection limits, and the server's time-outs.

use std::collections::HashSet;
use std::sync::Arc;

use crate::sample::{
    Account, Fix, Flavor, Gap, GapKind, Privilege, ServerSettings, SlowSample, Timeout,
};
use crate::source::mysql::SERVER;
use crate::source::{Query, ReadErrorKind, Row, SlowRead, SlowReader, query};

const ACCOUNTS: Query = query!("mysql/slow/accounts");
const LOCKED_ACCOUNTS: Query = query!("mysql/slow/locked_accounts");
const TIMEOUTS: Query = query!("mysql/slow/timeouts");

const ADMINISTRATORS: [&str; 3] = ["root", "mysql", "debian-sys-maint"];

pub struct Accounts;

impl SlowRead for Accounts {
    const FOLLOWS_WORK: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.accounts = None;
        let mut batch = vec![SERVER, ACCOUNTS];
        // MariaDB keeps that beside the password hashes.
        batch.extend((reader.server.flavor == Flavor::MySql).then_some(LOCKED_ACCOUNTS));
        let mut results = reader.read(&batch).await?;
        let locked = results.take(&LOCKED_ACCOUNTS).and_then(Result::ok);
        match results.rows(&ACCOUNTS) {
            Ok(rows) => {
                let names = locked.iter().flat_map(|all| all.iter().map(name));
                let names: HashSet<_> = names.collect();
                let open = rows.iter().filter(|row| !names.contains(&name(*row)));
                slow.accounts = Some(open.map(|row| account(row, locked.is_none())).collect());
            }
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

fn name(row: Row<'_>) -> (&str, &str) {
    (row.text("user"), row.text("host"))
}

fn account(row: Row<'_>, may_be_locked: bool) -> Account {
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
        may_be_locked,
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
        let (wait, interactive) = (timeout("wait_timeout"), timeout("interactive_timeout"));
        // Aurora ends every idle session after the lesser of the two.
        let is_interactive =
            reader.server.is_aurora() && interactive.server_wide < wait.server_wide;
        slow.settings = Some(Arc::new(ServerSettings {
            idle_in_transaction_timeout: timeout("idle_transaction_timeout"),
            idle_session_timeout: if is_interactive { interactive } else { wait },
            ..ServerSettings::default()
        }));
        Ok(())
    }
}
