//! The settings that change how DDL behaves.

use std::time::Duration;

use sqlparser::ast::{
    ContextModifier, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Reset, SelectItem, Set,
    SetExpr, Statement, Value,
};

use super::reader::{Parsed, Reader, refuse};
use crate::preflight::command::{Command, LockTimeout, SessionCommand, Setting};
use crate::sample::schema::{postgres_lock_timeout, postgres_search_path};

/// With backslashes read the other way, a string could end elsewhere and hide a statement.
const OTHER_ESCAPES: &str =
    "preflight reads backslashes in strings only as the server does by default";

impl Reader<'_> {
    pub fn postgres_set(&self, statement: &Set) -> Parsed<Vec<Command>> {
        let (name, values, local) = match statement {
            Set::SingleAssignment {
                scope,
                variable,
                values,
                ..
            } => (
                self.unqualified(variable).filter(|_| variable.0.len() == 1),
                values.as_slice(),
                *scope == Some(ContextModifier::Local),
            ),
            Set::SetTimeZone { local, value } => (
                Some("timezone".to_owned()),
                std::slice::from_ref(value),
                *local,
            ),
            Set::MultipleAssignments { .. } | Set::ParenthesizedAssignments { .. } => {
                return refuse("the server takes one setting at a time");
            }
            _ => return Ok(Vec::new()),
        };
        let name = name.unwrap_or_default().to_lowercase();
        if matches!(values, [value] if value.to_string().eq_ignore_ascii_case("DEFAULT")) {
            return postgres_setting(&name, None, local);
        }
        let values = values.iter().map(|value| match value {
            Expr::Identifier(word) => self.object_name(word),
            other => literal(other).unwrap_or_else(|| other.to_string()),
        });
        let values: Vec<_> = values.collect();
        if name == "search_path" {
            return Ok(set(Setting::SearchPath(Some(values)), local));
        }
        postgres_setting(&name, Some(&values.join(",")), local)
    }

    /// After `SET`. `sqlparser` lacks `:=`, `PERSIST`, and `NAMES` among assignments, which is how Rails connects.
    pub fn mysql_set(&mut self) -> Parsed<Vec<Setting>> {
        if self.eat_any(&[
            "[SESSION|GLOBAL] TRANSACTION",
            "ROLE|PASSWORD",
            "DEFAULT ROLE",
        ]) {
            self.skip_rest()?;
            return Ok(Vec::new());
        }
        // A scope keyword holds for the assignments after it too.
        let mut global = false;
        Ok(self
            .list(|reader| reader.mysql_assignment(&mut global))?
            .into_iter()
            .flatten()
            .collect())
    }

    fn mysql_assignment(&mut self, global: &mut bool) -> Parsed<Option<Setting>> {
        if self.eat_any(&["NAMES _ COLLATE _", "NAMES|CHARSET _", "CHARACTER SET _"]) {
            return Ok(None);
        }
        if self.eat("GLOBAL|PERSIST|PERSIST_ONLY") {
            *global = true;
        } else if self.eat("SESSION|LOCAL") {
            *global = false;
        }
        let for_others = self.eat("@@GLOBAL|@@PERSIST|@@PERSIST_ONLY .")
            || (!self.eat("@@SESSION|@@LOCAL .") && *global);
        let name = self.identifier()?;
        self.expect("=|:=")?;
        let default = self.eat("DEFAULT");
        let value = (!default).then(|| self.parser.parse_expr()).transpose()?;
        if for_others && (name.starts_with("@@") || !name.starts_with('@')) {
            return Ok(None);
        }
        if name.starts_with('@') || self.context.depth > 0 {
            self.assign(&name, value.as_ref());
        }
        let literal = value.as_ref().and_then(literal);
        Ok(match name.trim_start_matches("@@") {
            "lock_wait_timeout" if default => Some(Setting::LockTimeout(None)),
            "lock_wait_timeout" => {
                let seconds = literal.and_then(|seconds| seconds.parse().ok());
                let timeout = seconds.map_or(LockTimeout::Unbounded, |seconds| {
                    LockTimeout::After(Duration::from_secs(seconds))
                });
                Some(Setting::LockTimeout(Some(timeout)))
            }
            "foreign_key_checks" => Some(Setting::ForeignKeyChecks(
                value.map(|value| !is_off(&value)),
            )),
            "sql_mode" => Some(Setting::StrictMode(match value {
                Some(modes) => strict_mode(&modes)?,
                None => None,
            })),
            "old_alter_table" | "alter_algorithm" => {
                return refuse(
                    "preflight does not follow this setting; state ALGORITHM in each statement",
                );
            }
            _ => None,
        })
    }
}

/// A string, a number or a bare word, but not a variable.
fn literal(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(value) => match &value.value {
            Value::Number(..) | Value::Boolean(_) => Some(value.to_string()),
            other => other.clone().into_string(),
        },
        Expr::Identifier(word) if !word.value.starts_with('@') => Some(word.value.clone()),
        _ => None,
    }
}

pub fn is_off(value: &Expr) -> bool {
    literal(value).is_some_and(|value| is_off_word(&value))
}

fn is_off_word(value: &str) -> bool {
    ["0", "off", "false"].contains(&value.to_lowercase().as_str())
}

/// `None` if it is the server's own mode, put back from a variable or added to.
fn strict_mode(modes: &Expr) -> Parsed<Option<bool>> {
    let text = modes.to_string().to_uppercase();
    let names_strictness = text.contains("STRICT_") || text.contains("TRADITIONAL");
    // Rails turns strictness off with `REPLACE(@@sql_mode, 'STRICT_TRANS_TABLES', '')`.
    let removes = text.contains("REPLACE(");
    if text.contains("NO_BACKSLASH_ESCAPES") && !removes {
        return refuse(OTHER_ESCAPES);
    }
    Ok((names_strictness || literal(modes).is_some()).then_some(names_strictness && !removes))
}

pub fn postgres_reset(reset: &Reset) -> Parsed<Vec<Command>> {
    match reset {
        Reset::ALL => Ok(vec![Command::Session(SessionCommand::ResetAll)]),
        Reset::SessionAuthorization => Ok(Vec::new()),
        Reset::ConfigurationParameter(name) => {
            let name = name.to_string().replace('"', "").to_lowercase();
            postgres_setting(&name, None, false)
        }
    }
}

pub fn postgres_set_config(statement: &Statement) -> Parsed<Vec<Command>> {
    match sole_call_arguments(statement).as_deref() {
        Some([name, value, local]) => {
            let local = !is_off_word(local) && local != "f";
            postgres_setting(&name.to_lowercase(), Some(value), local)
        }
        _ => refuse("set_config is followed only alone in a SELECT, with literal arguments"),
    }
}

/// The arguments of `SELECT f(...)`, if it is no more than that and they are all literal.
fn sole_call_arguments(statement: &Statement) -> Option<Vec<String>> {
    if let Statement::Query(query) = statement
        && query.with.is_none()
        && let SetExpr::Select(select) = &*query.body
        && select.from.is_empty()
        && select.selection.is_none()
        && let [SelectItem::UnnamedExpr(Expr::Function(call))] = select.projection.as_slice()
        && let FunctionArguments::List(list) = &call.args
    {
        let value = |argument: &FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => literal(value),
            _ => None,
        };
        list.args.iter().map(value).collect()
    } else {
        None
    }
}

fn postgres_setting(name: &str, value: Option<&str>, local: bool) -> Parsed<Vec<Command>> {
    let setting = match (name, value) {
        ("lock_timeout", None) => Setting::LockTimeout(None),
        ("lock_timeout", Some(value)) => {
            Setting::LockTimeout(Some(match postgres_lock_timeout(value) {
                Some(Duration::ZERO) => LockTimeout::Unbounded,
                Some(timeout) => LockTimeout::After(timeout),
                None => {
                    return refuse(format!(
                        "'{value}' is no time that the server accepts; its units are us, ms, s, min, h and d"
                    ));
                }
            }))
        }
        ("search_path", _) => Setting::SearchPath(value.map(postgres_search_path)),
        ("timezone", _) => Setting::UtcTimeZone(value.is_some_and(|zone| {
            ["utc", "etc/utc", "gmt", "0"].contains(&zone.to_lowercase().as_str())
        })),
        ("standard_conforming_strings", Some(value)) if is_off_word(value) => {
            return refuse(OTHER_ESCAPES);
        }
        _ => return Ok(Vec::new()),
    };
    Ok(set(setting, local))
}

pub fn set(setting: Setting, local: bool) -> Vec<Command> {
    vec![Command::Session(SessionCommand::Set { setting, local })]
}
