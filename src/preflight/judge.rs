//! Applies the rules to one statement's forecast.

use std::time::Duration;

use super::Rule;
use super::forecast::{Lock, Origin, Step, Work};
use super::holders::{Conflict, Holders};
use super::verdict::{LockHolder, Policy, Statement, TableWork, TakenLock, Violation, Waiver};
use crate::diagnosis::advice::Advisor;
use crate::sample::schema::HeldLock;
use crate::sample::{Engine, LockMode, MetadataMode, PostgresMode};
use crate::{human, quote, report};

/// A busy table has hundreds of holders, and the oldest are what matters.
const MAX_HOLDERS: usize = 20;
const MAX_NAMES: usize = 5;

pub struct Judge<'a> {
    pub advisor: Advisor<'a>,
    pub holders: Holders<'a>,
    pub policy: &'a Policy,
}

impl Judge<'_> {
    pub fn statement(&self, step: &Step) -> Statement {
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
            (Rule::NoVerdict, step.unknown.clone()),
        ];
        let violation = |(rule, message): (Rule, Option<String>)| {
            let (message, allowed_by) = (message?, self.waiver(step, rule));
            Some(Violation {
                rule,
                message,
                allowed: allowed_by.is_some(),
                allowed_by,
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
        for rule in &step.waived {
            if violations.iter().all(|violation| violation.rule != *rule) {
                notes.push(format!(
                    "its comment waives {rule}, which does not apply now"
                ));
            }
        }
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
            file: step.file.clone(),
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

    fn waiver(&self, step: &Step, rule: Rule) -> Option<Waiver> {
        if step.waived.contains(&rule) {
            Some(Waiver::Comment)
        } else if self.policy.allowed.contains(&rule) {
            Some(Waiver::Option)
        } else if rule == Rule::BlocksWrites && self.is_small(step) {
            Some(Waiver::SmallTable)
        } else {
            None
        }
    }

    fn is_small(&self, step: &Step) -> bool {
        let sizes = blocking(step).map(|work| work.bytes.filter(|_| work.is_measured));
        let sizes: Option<Vec<_>> = sizes.collect();
        let total = sizes.map(|sizes| sizes.into_iter().fold(0, u64::saturating_add));
        total
            .zip(self.policy.small_table_bytes)
            .is_some_and(|(total, limit)| total < limit)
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

    /// As the server takes it.
    fn short_timeout(&self) -> String {
        let timeout = self.policy.max_lock_timeout.min(Duration::from_secs(2));
        match self.advisor.server.flavor.engine() {
            Engine::Postgres if timeout.subsec_nanos() == 0 => {
                format!("'{}s'", timeout.as_secs().max(1))
            }
            Engine::Postgres => format!("'{}ms'", timeout.as_millis().max(1)),
            _ => timeout.as_secs().max(1).to_string(),
        }
    }

    fn timeout_advice(&self) -> String {
        let setting = match self.advisor.server.flavor.engine() {
            Engine::Postgres => "lock_timeout",
            _ => "SESSION lock_wait_timeout",
        };
        format!(
            "SET {setting} = {} before it, and retry if it times out",
            self.short_timeout()
        )
    }

    pub fn lasting_timeout_advice(&self) -> String {
        let timeout = self.short_timeout();
        if self.advisor.server.flavor.engine() != Engine::Postgres {
            return format!(
                "for every migration: set lock_wait_timeout = {timeout} in the migration tool's connection settings \
                 (variables in Rails, init_command in Django, initSql in Flyway), and give preflight --lock-timeout {timeout}s"
            );
        }
        let role = self.policy.role.as_deref();
        let role = role.map_or("<deploy role>".to_owned(), quote::postgres_identifier);
        format!(
            "for every migration: ALTER ROLE {role} SET lock_timeout = {timeout}; on a role that only deploys, named to \
             preflight with --role. A CREATE INDEX CONCURRENTLY must then lift it first, with SET lock_timeout = 0"
        )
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

fn blocking(step: &Step) -> impl Iterator<Item = &Work> {
    step.work.iter().filter(|work| !work.stops.is_empty())
}

fn blocked_writes(step: &Step) -> Option<String> {
    let work = blocking(step).max_by_key(|work| (work.kind, work.bytes))?;
    Some(format!(
        "writes to {} stop for as long as it {} {}",
        human::list(&work.stops, MAX_NAMES),
        super::render::work_verb(work.kind),
        work.table
    ))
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
