//! The statements that let dbtriage see what it cannot.

use std::fmt;

use super::Advisor;
use crate::quote::{mysql_account, postgres_identifier};
use crate::report::{Action, ActionKind};
use crate::sample::{Fix, Gap};

impl Advisor<'_> {
    /// The remedy for a gap, and those of its statements that this server takes.
    pub fn close_gap(self, gap: &Gap) -> (String, Vec<Action>) {
        let (mut parameters, mut actions) = (Vec::new(), Vec::new());
        for fix in &gap.fixes {
            match fix {
                _ if !self.server.is_on_rds() => actions.push(self.fix(fix)),
                Fix::TurnOn(setting) => parameters.push(format!("{setting} = 1")),
                Fix::EnableInnodbCounter(name) => {
                    parameters.push(format!("innodb_monitor_enable = {name}"))
                }
                Fix::ReloadSettings => {}
                _ => actions.push(self.fix(fix)),
            }
        }
        let remedy = match parameters.is_empty() {
            true => gap.remedy.clone(),
            false => format!(
                "Set {}{}; no reboot is needed.",
                parameters.join(" and "),
                self.in_parameter_group()
            ),
        };
        (remedy, actions)
    }

    pub fn fix(self, fix: &Fix) -> Action {
        let effect = "Run by an administrator, this lets dbtriage see it.";
        let risk = "The server's totals for each statement begin again from nothing.";
        Action {
            risk: (*fix == Fix::EmptyDigests).then(|| risk.to_owned()),
            ..self.action(ActionKind::FixBlindSpot, fix.to_string(), effect)
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grant { privilege, account } => {
                let (name, scope) = privilege.name_and_scope();
                write!(f, "GRANT {name} ON {scope} TO {};", mysql_account(account))
            }
            Self::EnableInstrument(name) => write!(
                f,
                "UPDATE performance_schema.setup_instruments SET enabled = 'YES', timed = 'YES' WHERE name = '{name}';"
            ),
            Self::EnableConsumers(names) => write!(
                f,
                "UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name IN ('{}');",
                names.join("', '")
            ),
            Self::EnableInnodbCounter(name) => {
                write!(f, "SET GLOBAL innodb_monitor_enable = '{name}';")
            }
            Self::EmptyDigests => {
                f.write_str("TRUNCATE performance_schema.events_statements_summary_by_digest;")
            }
            Self::GrantPgMonitor { role, inherit } => {
                let inherit = if *inherit { " WITH INHERIT TRUE" } else { "" };
                let role = postgres_identifier(role);
                write!(f, "GRANT pg_monitor TO {role}{inherit};")
            }
            Self::GrantConnect { databases, role } => {
                let (names, role) = (identifiers(databases), postgres_identifier(role));
                write!(f, "GRANT CONNECT ON DATABASE {names} TO {role};")
            }
            Self::GrantUsage { schema, role } => {
                let [schema, role] = [schema, role].map(|name| postgres_identifier(name));
                write!(f, "GRANT USAGE ON SCHEMA {schema} TO {role};")
            }
            Self::TurnOn(setting) => write!(f, "ALTER SYSTEM SET {setting} = on;"),
            Self::GrantSequences { schemas, role } => {
                let (schemas, role) = (identifiers(schemas), postgres_identifier(role));
                write!(
                    f,
                    "GRANT SELECT ON ALL SEQUENCES IN SCHEMA {schemas} TO {role};"
                )
            }
            Self::GrantFutureSequences { owners, role } => {
                let (owners, role) = (identifiers(owners), postgres_identifier(role));
                write!(
                    f,
                    "ALTER DEFAULT PRIVILEGES FOR ROLE {owners} GRANT SELECT ON SEQUENCES TO {role};"
                )
            }
            Self::ReloadSettings => f.write_str("SELECT pg_reload_conf();"),
            Self::CreatePgStatStatements => {
                f.write_str("CREATE EXTENSION IF NOT EXISTS pg_stat_statements;")
            }
            Self::UpdatePgStatStatements => {
                f.write_str("ALTER EXTENSION pg_stat_statements UPDATE;")
            }
        }
    }
}

fn identifiers(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| postgres_identifier(name))).join(", ")
}
