//! The outcome, in the shape that `--json` prints.

use std::time::Duration;

use serde::Serialize;

use super::Rule;
use super::forecast::{Forecast, Role, Span, WorkKind};
use super::holders::Holders;
use super::judge::Judge;
use crate::config::Target;
use crate::diagnosis::advice::Advisor;
use crate::report;
use crate::sample::schema::Holdings;

#[derive(Clone, Debug)]
pub struct Policy {
    pub max_transaction_age: Duration,
    pub max_lock_timeout: Duration,
    pub allowed: Vec<Rule>,
    /// Work on less than this may stop writes.
    pub small_table_bytes: Option<u64>,
    /// The PostgreSQL role that will run the migration.
    pub role: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub target: String,
    pub flavor: &'static str,
    pub version: String,
    pub database: Option<String>,
    pub safe: bool,
    /// Those that bear on the whole file.
    pub guesses: Vec<String>,
    pub statements: Vec<Statement>,
}

#[derive(Debug, Serialize)]
pub struct Statement {
    pub file: String,
    pub line: u64,
    pub sql: String,
    pub locks: Vec<TakenLock>,
    pub work: Vec<TableWork>,
    pub lock_timeout_seconds: Option<f64>,
    pub holders: Vec<LockHolder>,
    /// Of all the holders, including those left out of the list.
    pub holder_count: usize,
    pub violations: Vec<Violation>,
    pub advice: Vec<String>,
    pub guesses: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct TakenLock {
    pub table: String,
    pub mode: String,
    pub role: Role,
    pub held: Span,
    pub blocks_reads: bool,
    pub blocks_writes: bool,
    /// The file itself creates the table.
    pub new: bool,
}

#[derive(Debug, Serialize)]
pub struct TableWork {
    pub table: String,
    pub kind: WorkKind,
    pub bytes: Option<u64>,
    pub rows: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct LockHolder {
    pub session: report::Session,
    /// A table or a server-wide lock; null for a suspect whose locks cannot be seen.
    pub object: Option<String>,
    pub mode: Option<String>,
    pub granted: bool,
    pub age_seconds: Option<f64>,
    pub too_old: bool,
    /// How to end it, if it is too old.
    pub actions: Vec<report::Action>,
}

#[derive(Debug, Serialize)]
pub struct Violation {
    pub rule: Rule,
    pub message: String,
    pub allowed: bool,
    pub allowed_by: Option<Waiver>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiver {
    Comment,
    /// `--allow`.
    Option,
    SmallTable,
}

impl Verdict {
    pub fn new(target: &Target, forecast: &Forecast, holdings: &Holdings, policy: &Policy) -> Self {
        let judge = Judge {
            advisor: Advisor {
                target,
                server: &forecast.server,
            },
            holders: Holders::new(holdings),
            policy,
        };
        let mut statements: Vec<_> = forecast
            .steps
            .iter()
            .map(|step| judge.statement(step))
            .collect();
        // The lasting cure is the same for all, so each file hears it once.
        for file in statements.chunk_by_mut(|a, b| a.file == b.file) {
            let first = file
                .iter_mut()
                .find(|statement| statement.has(Rule::NoLockTimeout));
            first
                .into_iter()
                .for_each(|first| first.advice.push(judge.lasting_timeout_advice()));
        }
        let unseen = holdings.unseen.iter().map(|gap| {
            let fix = gap.advice();
            format!("every open transaction holds the file's tables, and nothing else does, since {}. {fix}", gap.reason)
        });
        Self {
            target: target.name.clone(),
            flavor: forecast.server.flavor_name(),
            version: forecast.server.version.to_string(),
            database: forecast.database.clone(),
            safe: statements
                .iter()
                .flat_map(|statement| &statement.violations)
                .all(|violation| violation.allowed),
            guesses: forecast.guesses.iter().cloned().chain(unseen).collect(),
            statements,
        }
    }

    /// The violations that are not waived.
    pub fn breaches(&self) -> impl Iterator<Item = (&Statement, &Violation)> {
        let all = self.statements.iter().flat_map(|statement| {
            statement
                .violations
                .iter()
                .map(move |violation| (statement, violation))
        });
        all.filter(|(_, violation)| !violation.allowed)
    }

    /// Whether it is not safe, and would be once the old holders are gone.
    pub fn awaits_only_holders(&self) -> bool {
        !self.safe
            && self
                .breaches()
                .all(|(_, violation)| violation.rule == Rule::OldLockHolder)
    }
}

impl Statement {
    fn has(&self, rule: Rule) -> bool {
        (self.violations.iter()).any(|violation| violation.rule == rule)
    }
}
