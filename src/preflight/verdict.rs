//! The rules, and their outcome in the shape that `--json` prints.

use std::time::Duration;

use serde::Serialize;

use super::forecast::{Forecast, Lock, Origin, Role, Span, Step, WorkKind};
use super::holders::{Conflict, Holders};
use crate::config::Target;
use crate::diagnosis::advice::Advisor;
use crate::sample::schema::{HeldLock, Holdings};
use crate::sample::{Engine, LockMode, MetadataMode, PostgresMode};
use crate::{human, report};

/// A busy table has hundreds of holders, and the oldest are what matters.
const MAX_HOLDERS: usize = 20;
const MAX_NAMES: usize = 5;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Rule {
    /// An old transaction holds a conflicting lock
    OldLockHolder,
    /// Writes stop for as long as a table is scanned, indexed, rewritten or copied
    BlocksWrites,
    /// On MySQL, a table is dropped while it still has foreign keys
    DropWithForeignKeys,
    /// A lock that stops writes is awaited with no short time-out
    NoLockTimeout,
    /// The server will reject the statement
    RefusedByServer,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub max_transaction_age: Duration,
    pub max_lock_timeout: Duration,
    pub allowed: Vec<Rule>,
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
        let statements: Vec<_> = forecast
            .steps
            .iter()
            .map(|step| judge.statement(step))
            .collect();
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

struct Judge<'a> {
    advisor: Advisor<'a>,
    holders: Holders<'a>,
    policy: &'a Policy,
}

impl Judge<'_> {
    fn statement(&self, step: &Step) -> Statement {
        let conflicts = self.holders.conflicts(step);
        let keys = &step.remaining_foreign_keys;
        let broken = [
            (Rule::OldLockHolder, self.old_holders(&conflicts)),
            (Rule::BlocksWrites, blocked_writes(step)),
            (
                Rule::DropWithForeignKeys,
                (!keys.is_empty()).then(|| {
                    format!(
                        "the table still has foreign keys: {}",
                        human::list(keys, MAX_NAMES)
                    )
                }),
            ),
            (Rule::NoLockTimeout, self.missing_timeout(step)),
            (Rule::RefusedByServer, step.refusal.clone()),
        ];
        let violation = |(rule, message): (Rule, Option<String>)| {
            Some(Violation {
                rule,
                message: message?,
                allowed: self.policy.allowed.contains(&rule),
            })
        };
        let violations: Vec<_> = broken.into_iter().filter_map(violation).collect();

        let mut advice = step.advice.clone();
        if violations
            .iter()
            .any(|violation| violation.rule == Rule::NoLockTimeout)
        {
            advice.push(self.timeout_advice());
        }
        let mut notes = step.notes.clone();
        let awaited = self.holders.awaited(step);
        let awaited: Vec<_> = awaited
            .iter()
            .filter(|writer| self.is_too_old(writer))
            .map(|writer| &writer.holder.session.id)
            .collect();
        if !awaited.is_empty() {
            let sessions = human::list(awaited, MAX_NAMES);
            notes.push(format!("it blocks no one, but cannot finish before the open writes of session {sessions}; a time-out then leaves the index INVALID"));
        }
        Statement {
            line: step.line,
            sql: step.sql.clone(),
            locks: step.locks.iter().map(taken_lock).collect(),
            work: step
                .work
                .iter()
                .map(|work| TableWork {
                    table: work.table.to_string(),
                    kind: work.kind,
                    bytes: work.bytes,
                    rows: work.rows,
                })
                .collect(),
            lock_timeout_seconds: step.lock_timeout.map(|timeout| timeout.as_secs_f64()),
            holders: conflicts
                .iter()
                .take(MAX_HOLDERS)
                .map(|conflict| self.lock_holder(conflict))
                .collect(),
            holder_count: conflicts.len(),
            violations,
            advice,
            guesses: step.guesses.clone(),
            notes,
        }
    }

    fn is_too_old(&self, conflict: &Conflict<'_>) -> bool {
        conflict.is_older_than(self.policy.max_transaction_age)
    }

    fn old_holders(&self, conflicts: &[Conflict<'_>]) -> Option<String> {
        let old: Vec<_> = conflicts
            .iter()
            .filter(|conflict| self.is_too_old(conflict))
            .collect();
        let verb = if old.first()?.lock.is_some() {
            "would"
        } else {
            "may"
        };
        let sessions = human::list(
            old.iter().map(|conflict| &conflict.holder.session.id),
            MAX_NAMES,
        );
        Some(format!(
            "it {verb} wait for session{} {sessions}",
            if old.len() == 1 { "" } else { "s" }
        ))
    }

    fn missing_timeout(&self, step: &Step) -> Option<String> {
        let awaited = step
            .locks
            .iter()
            .find(|lock| lock.stops_live_writes() && !lock.already_held)?;
        let limit = match step.lock_timeout {
            Some(timeout) if timeout <= self.policy.max_lock_timeout => return None,
            Some(timeout) => format!("up to {}", human::duration(timeout.as_secs_f64())),
            None => "without limit".to_owned(),
        };
        Some(format!(
            "it would wait {limit} for {}, while queries queue behind it",
            awaited.table
        ))
    }

    fn timeout_advice(&self) -> String {
        let timeout = self.policy.max_lock_timeout.min(Duration::from_secs(2));
        match self.advisor.server.flavor.engine() {
            Engine::Postgres => format!(
                "SET lock_timeout = '{}' before it, and retry if it times out",
                humantime::format_duration(timeout)
            ),
            _ => format!(
                "SET SESSION lock_wait_timeout = {} before it, and retry if it times out",
                timeout.as_secs().max(1)
            ),
        }
    }

    fn lock_holder(&self, conflict: &Conflict<'_>) -> LockHolder {
        let (object, mode, granted) = match conflict.lock {
            Some(HeldLock::Table {
                table,
                mode,
                granted,
            }) => (Some(table.clone()), Some(mode.to_string()), *granted),
            Some(HeldLock::GlobalRead) => (Some("global read lock".to_owned()), None, true),
            Some(HeldLock::Backup) => (Some("backup lock".to_owned()), None, true),
            None => (None, None, true),
        };
        let (session, too_old) = (&conflict.holder.session, self.is_too_old(conflict));
        // Nobody should end a session on a suspicion.
        let actions = if too_old && object.is_some() {
            self.advisor.end(session)
        } else {
            Vec::new()
        };
        LockHolder {
            session: report::Session::new(self.advisor.target, session, None),
            object,
            mode,
            granted,
            age_seconds: conflict.age_seconds.map(human::to_milliseconds),
            too_old,
            actions,
        }
    }
}

fn blocked_writes(step: &Step) -> Option<String> {
    let work = step
        .work
        .iter()
        .max_by_key(|work| (work.kind, work.bytes))?;
    let own = step.locks.iter().filter(|lock| {
        lock.stops_live_writes() && lock.span != Span::Briefly && lock.role != Role::Index
    });
    let mut stopped: Vec<String> = own.clone().map(|lock| lock.table.to_string()).collect();
    let earlier = step
        .earlier_locks
        .iter()
        .filter(|(_, earlier)| own.clone().all(|lock| lock.origin != earlier.origin));
    stopped
        .extend(earlier.map(|(line, lock)| format!("{} (locked since line {line})", lock.table)));
    let doing = super::render::work_verb(work.kind);
    (!stopped.is_empty()).then(|| {
        format!(
            "writes to {} stop for as long as it {doing} {}",
            human::list(stopped, MAX_NAMES),
            work.table
        )
    })
}

fn taken_lock(lock: &Lock) -> TakenLock {
    let reading = [
        LockMode::Postgres(PostgresMode::AccessShare),
        LockMode::Metadata(MetadataMode::SharedRead),
    ];
    TakenLock {
        table: lock.table.to_string(),
        mode: lock.mode.to_string(),
        role: lock.role,
        held: lock.span,
        blocks_reads: reading
            .into_iter()
            .any(|mode| mode.conflicts_with(lock.mode)),
        blocks_writes: lock.mode.blocks_writes(),
        new: matches!(lock.origin, Origin::New { .. }),
    }
}
