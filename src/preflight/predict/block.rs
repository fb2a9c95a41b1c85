//! Blocks, loops and routines. Every statement in them is taken to run, once.

use super::{Predicted, Problem, Replay};
use crate::preflight::command::{Block, BlockKind, Command};
use crate::preflight::forecast::WorkKind;
use crate::sample::Engine;
use crate::sample::schema::{TableName, Trigger};

/// Routines that call each other multiply their statements.
const MAX_COMMANDS: usize = 100_000;
/// How many of those a copy of the catalog counts for.
const COPY_COMMANDS: usize = 200;
const MAX_CALL_DEPTH: usize = 12;

/// Trigger functions in C, from PostgreSQL's own extensions, that only fill in the row.
const ROW_FILLERS: [&str; 3] = ["moddatetime", "insert_username", "autoinc"];

/// What lies around the command in hand.
#[derive(Default)]
pub struct Nesting {
    pub blocks: usize,
    pub branches: usize,
    pub loops: usize,
    triggers: usize,
    /// The innermost last.
    pub routines: Vec<String>,
    /// The tables that loops have used.
    pub touched: Vec<TableName>,
    commands: usize,
}

impl Nesting {
    pub(super) fn count_command(&mut self) -> Predicted {
        self.commands += 1;
        if self.commands > MAX_COMMANDS {
            return Err(Problem::Unknown(format!(
                "it runs more than {MAX_COMMANDS} statements"
            )));
        }
        Ok(())
    }
}

impl Replay<'_> {
    /// Of which one runs. Each is judged on the tables as they were before the first, and what follows sees the changes of all.
    pub(super) fn choice(&mut self, branches: &[Command]) {
        let busy = branches
            .iter()
            .filter(|branch| branches.len() > 1 && !branch.is_idle());
        let ([first, others @ ..], 2..) = (branches, busy.count()) else {
            return branches.iter().for_each(|branch| self.run(branch));
        };
        let before = self.catalog.clone();
        self.run(first);
        for other in others {
            self.nesting.commands += COPY_COMMANDS;
            let judged = (
                self.step.clone(),
                self.timeouts.clone(),
                self.working.clone(),
            );
            self.run(other);
            (self.step, self.timeouts, self.working) = judged;
            let after = std::mem::replace(&mut self.catalog, before.clone());
            self.run(other);
            self.catalog = after;
            if self.nesting.commands > MAX_COMMANDS {
                return self.run(other);
            }
        }
    }

    pub(super) fn block(&mut self, block: &Block) -> Predicted {
        let (may_not_run, repeats) = (block.kind != BlockKind::Plain, block.kind.repeats());
        let is_bounded = self.reads_only_tables(block);
        let first_touched = self.nesting.touched.len();
        let was_in_transaction = self.session.in_transaction;
        let settings = self.session.saved_settings();

        self.session.in_transaction |= self.engine == Engine::Postgres;
        self.nesting.blocks += 1;
        self.nesting.branches += usize::from(may_not_run);
        self.nesting.loops += usize::from(repeats);
        self.commands(&block.commands);
        self.nesting.loops -= usize::from(repeats);
        self.nesting.branches -= usize::from(may_not_run);
        self.nesting.blocks -= 1;

        if repeats && !is_bounded {
            self.count_as_scan(first_touched);
        }
        if !was_in_transaction {
            self.session.end_own_transaction();
        }
        if may_not_run {
            self.keep_worse_settings(settings)?;
        }
        Ok(())
    }

    /// Then the loop is as long as its query, which is either by key or recorded as a scan.
    fn reads_only_tables(&self, block: &Block) -> bool {
        let Some(Command::Data(query)) = block.commands.first() else {
            return false;
        };
        let makes_rows = |call: &String| ["generate_series", "unnest"].contains(&call.as_str());
        block.kind == BlockKind::QueryLoop
            && !query.reads.is_empty()
            && self.found(&query.reads).len() == query.reads.len()
            && !query.calls.iter().any(makes_rows)
    }

    fn count_as_scan(&mut self, first_touched: usize) {
        let mut tables = self.nesting.touched[first_touched..].to_vec();
        if tables.is_empty() {
            let held = self.session.held.iter().map(|(_, lock)| lock);
            let mut locks = held.chain(&self.step.locks);
            let stopping = locks.find(|lock| lock.stops_live_writes());
            tables.extend(stopping.map(|lock| lock.table.clone()));
        }
        let first = self.working.len();
        for table in &tables {
            self.catalog.mark_loaded(table);
            self.record_work(table, WorkKind::Scan, false);
            self.guess("its loop takes as long as a scan, since no key bounds it");
        }
        // On MySQL only LOCK TABLES holds a lock from one statement to the next.
        if self.engine != Engine::Postgres {
            let released = std::mem::take(&mut self.step.locks);
            self.stop_writes_during(first);
            self.step.locks = released;
        }
    }

    pub(super) fn call(&mut self, procedure: &str) -> Predicted {
        if self.follow(procedure, false)? {
            return Ok(());
        }
        Err(Problem::Unknown(format!(
            "cannot understand `{}`: preflight cannot see what the procedure {procedure} runs",
            self.step.sql
        )))
    }

    /// A volatile function can run DDL, and that is what a query calls one for, unless it is `for_value`.
    pub(super) fn call_function(&mut self, function: &str, for_value: bool) -> Predicted {
        if self.runs_no_ddl(function) {
            self.follow_reads(function)
        } else if self.follow(function, for_value)? {
            Ok(())
        } else if for_value {
            self.guess(format!("{function}() only gives a value, and runs no DDL"));
            Ok(())
        } else {
            Err(Problem::Unknown(format!(
                "cannot understand `{}`: preflight cannot see what the function {function} runs",
                self.step.sql
            )))
        }
    }

    pub(super) fn run_trigger(&mut self, table: &TableName, trigger: &Trigger) -> Predicted {
        let Trigger { name, function, .. } = trigger;
        if trigger.deferrable && self.session.in_transaction {
            super::push_new(&mut self.session.deferred, function.clone());
        }
        if self.runs_no_ddl(function) {
            return self.follow_reads(function);
        }
        self.nesting.triggers += 1;
        let followed = self.follow(function, true);
        self.nesting.triggers -= 1;
        if followed? || ROW_FILLERS.contains(&function.as_str()) {
            return Ok(());
        }
        Err(Problem::Unknown(format!(
            "it fires the trigger {name} on {table}, and preflight cannot see what {function}() locks"
        )))
    }

    fn runs_no_ddl(&self, function: &str) -> bool {
        let known = self.catalog.schema.functions.get(function);
        known.is_some_and(|function| function.built_in || !function.volatile)
    }

    /// A function that can change nothing may still scan a table. What is unclear in it matters only under locks.
    fn follow_reads(&mut self, function: &str) -> Predicted {
        let unknown = self.step.unknown.clone();
        self.follow(function, true)?;
        if !self.holds_up_writes() {
            self.step.unknown = unknown;
        }
        Ok(())
    }

    /// Runs all routines of that name: the migration's, and the server's if `is_incidental` or in a trigger. False if it cannot.
    fn follow(&mut self, name: &str, is_incidental: bool) -> Predicted<bool> {
        if self.nesting.routines.iter().any(|outer| outer == name) {
            return Ok(true);
        }
        if self.nesting.routines.len() == MAX_CALL_DEPTH {
            return Err(Problem::Unknown(format!(
                "routines call each other more than {MAX_CALL_DEPTH} deep"
            )));
        }
        let is_incidental = is_incidental || self.nesting.triggers > 0;
        let routines = self.catalog.routines.get(name).into_iter().flatten();
        let bodies = routines.map(|routine| {
            let is_followed = routine.is_from_migration || is_incidental;
            routine.body.clone().filter(|_| is_followed)
        });
        let bodies: Vec<_> = bodies.collect::<Option<_>>().unwrap_or_default();
        for commands in bodies.iter().cloned() {
            // There may be no row to call it for, and only one of several functions is meant.
            let kind = if is_incidental || bodies.len() > 1 {
                BlockKind::Branch
            } else {
                BlockKind::Plain
            };
            self.nesting.routines.push(name.to_owned());
            let outcome = self.block(&Block { kind, commands });
            self.nesting.routines.pop();
            outcome?;
        }
        Ok(!bodies.is_empty())
    }
}
