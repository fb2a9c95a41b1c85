//! The locks and the work of the statement in hand, and which locks are held during which work.

use super::{Predicted, Replay, advice};
use crate::preflight::command::Command;
use crate::preflight::forecast::{Lock, Origin, Role, Span, Work, WorkKind};
use crate::sample::schema::TableName;
use crate::sample::{Engine, LockMode, MetadataMode, PostgresMode};

impl Replay<'_> {
    pub(super) fn with_locks_and_work(&mut self, command: &Command) -> Predicted {
        // Each of MySQL's statements lets go of its locks, in a procedure too.
        let released = if self.engine == Engine::Postgres {
            Vec::new()
        } else {
            std::mem::take(&mut self.step.locks)
        };
        let outer = self.working.len();
        let outcome = self.command(command);
        let is_block = matches!(command, Command::Block(_) | Command::Call(_));
        if self.engine == Engine::Postgres || !is_block {
            self.stop_writes_during(outer);
        }
        // A loop's next round runs under the locks of this one.
        if self.nesting.loops == 0 {
            self.working.truncate(outer);
        }
        if !released.is_empty() {
            let taken = std::mem::replace(&mut self.step.locks, released);
            taken.into_iter().for_each(|lock| self.keep(lock));
        }
        outcome
    }

    /// Tells the work from the `first` on which writes it stops.
    pub(super) fn stop_writes_during(&mut self, first: usize) {
        let working = &self.working[first..];
        if working.is_empty() {
            return;
        }
        let own = self.step.locks.iter().filter(|lock| {
            lock.stops_live_writes() && lock.span != Span::Briefly && lock.role != Role::Index
        });
        let held = &self.session.held;
        let earlier = (held.iter())
            .filter(|(_, earlier)| own.clone().all(|lock| lock.origin != earlier.origin))
            .map(|(line, lock)| format!("{} (locked since line {line})", lock.table));
        let stops = Vec::from_iter(
            own.clone()
                .map(|lock| lock.table.to_string())
                .chain(earlier),
        );
        if stops.is_empty() {
            return;
        }
        let works = self.step.work.iter_mut();
        for work in works.filter(|work| working.contains(&work.table)) {
            work.stops.clone_from(&stops);
        }
        if !held.is_empty() {
            self.advise(match self.engine {
                Engine::Postgres => advice::COMMIT_FIRST,
                _ => advice::UNLOCK_FIRST,
            });
        }
    }

    pub(super) fn holds_up_writes(&self) -> bool {
        !self.session.held.is_empty() || self.step.locks.iter().any(Lock::stops_live_writes)
    }

    pub(super) fn pick(&self, postgres: PostgresMode, mysql: MetadataMode) -> LockMode {
        if self.engine == Engine::Postgres {
            LockMode::Postgres(postgres)
        } else {
            LockMode::Metadata(mysql)
        }
    }

    pub(super) fn lock(&mut self, table: &TableName, mode: LockMode, role: Role) {
        self.lock_for(table, mode, role, Span::Statement);
    }

    pub(super) fn lock_for(&mut self, table: &TableName, mode: LockMode, role: Role, span: Span) {
        let origin = self.catalog.origin(table);
        self.take(Lock {
            table: table.clone(),
            origin,
            mode,
            role,
            span,
            already_held: false,
        });
    }

    pub(super) fn take(&mut self, lock: Lock) {
        if lock.stops_live_writes() {
            self.timeouts.push(self.lock_timeout());
        }
        if self.nesting.loops > 0 && lock.role != Role::Index {
            self.nesting.touched.push(lock.table.clone());
        }
        self.keep(lock);
    }

    /// One lock for each table and span: the strongest, with the first reason given.
    pub(super) fn keep(&mut self, lock: Lock) {
        let mut locks = self.step.locks.iter_mut();
        match locks.find(|taken| taken.table == lock.table && taken.span == lock.span) {
            Some(taken) => {
                taken.mode = taken.mode.max(lock.mode);
                // A block can drop a live table and make another of its name, or the other way round.
                if lock.stops_live_writes() && !taken.stops_live_writes() {
                    (taken.origin, taken.role) = (lock.origin, lock.role);
                }
            }
            None => self.step.locks.push(lock),
        }
    }

    /// Records work whose length depends on the table's size. False for a table that the migration made and left empty.
    pub(super) fn work(&mut self, table: &TableName, kind: WorkKind, advice: &str) -> bool {
        let is_empty = |member| self.catalog.origin(member) == Origin::New { loaded: false };
        if self.catalog.family(table).iter().all(is_empty) {
            return false;
        }
        self.record_work(table, kind, self.catalog.is_measured(table));
        if self.catalog.is_live(table) && !advice.is_empty() {
            self.advise(advice);
        }
        true
    }

    pub(super) fn record_work(&mut self, table: &TableName, kind: WorkKind, is_measured: bool) {
        let (bytes, rows) = self.catalog.size(table);
        match self.step.work.iter_mut().find(|work| work.table == *table) {
            Some(work) => {
                work.kind = work.kind.max(kind);
                work.is_measured &= is_measured;
            }
            None => self.step.work.push(Work {
                table: table.clone(),
                kind,
                bytes,
                rows,
                is_measured,
                stops: Vec::new(),
            }),
        }
        self.working.push(table.clone());
    }
}
