//! Replays a script against a catalog, so that each statement meets the tables and settings that the earlier ones leave.

mod advice;
mod block;
mod cascade;
mod catalog;
mod catalog_parts;
mod data;
mod locks;
mod mysql;
mod mysql_alter;
mod mysql_charset;
mod mysql_column;
mod mysql_index;
mod mysql_plan;
mod mysql_rules;
mod mysql_shape;
mod names;
mod postgres;
mod postgres_alter;
mod postgres_column;
mod postgres_index;
mod session;

use std::collections::BTreeSet;
use std::time::Duration;

use self::block::Nesting;
use self::catalog::Catalog;
use self::session::Session;
use super::command::{Command, SessionCommand, Statement};
use super::forecast::{Forecast, Lock, Step};
use super::{Error, FileError, Migration, Rule, Tool};
use crate::human;
use crate::sample::Engine;
use crate::sample::schema::{Schema, TableName};

/// Why a statement cannot be predicted.
#[derive(Debug, thiserror::Error)]
enum Problem {
    /// It names what the server does not have, so it would fail.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Unknown(String),
}

type Predicted<T = ()> = Result<T, Problem>;

struct Replay<'a> {
    engine: Engine,
    /// Those of the file in hand.
    statements: &'a [Statement],
    catalog: Catalog,
    session: Session,
    /// The state at `BEGIN` and at each savepoint; `None` if the file never rolls back.
    checkpoints: Option<Vec<(Option<String>, Catalog, Session)>>,
    step: Step,
    nesting: Nesting,
    /// The tables whose work goes on, so that the next locks are held during it.
    working: Vec<TableName>,
    /// The time-outs under which the statement has taken locks that stop writes.
    timeouts: Vec<Option<Duration>>,
}

impl Migration {
    pub fn forecast(&self, schema: &Schema, tool: Tool) -> Result<Forecast, FileError> {
        let mut replay = Replay {
            engine: self.engine,
            statements: &[],
            catalog: Catalog::new(schema.clone(), self.server_routines.clone()),
            session: Session::default(),
            checkpoints: None,
            step: Step::default(),
            nesting: Nesting::default(),
            working: Vec::new(),
            timeouts: Vec::new(),
        };
        let mut guesses = Vec::from_iter(schema.unread.clone());
        if !schema.event_triggers.is_empty() {
            let names = human::list(&schema.event_triggers, 5);
            guesses.push(format!("the event triggers lock no table: {names}"));
        }
        let mut scripts = self.files.iter().map(|(_, script)| &script.statements);
        let choose_database =
            scripts.all(|script| commands(script).any(SessionCommand::is_search_path));
        if self.engine != Engine::Postgres
            && schema.defaults.search_path.is_empty()
            && !choose_database
        {
            guesses.extend(replay.assume_database(&self.request().names));
        }
        let mut steps = Vec::new();
        for (file, script) in &self.files {
            replay.open_session(&script.statements, tool);
            for statement in &script.statements {
                steps.push(
                    replay
                        .statement(file, statement)
                        .map_err(|cause| FileError {
                            file: file.clone(),
                            cause,
                        })?,
                );
            }
        }
        Ok(Forecast {
            server: schema.server.clone(),
            database: schema.database.clone(),
            steps,
            guesses,
        })
    }
}

fn commands(statements: &[Statement]) -> impl Iterator<Item = &Command> {
    statements.iter().flat_map(|statement| &statement.commands)
}

impl Replay<'_> {
    /// A monitor's URL seldom names a database, but the file's tables may be in only one.
    fn assume_database(&mut self, names: &BTreeSet<String>) -> Option<String> {
        let schema = &mut self.catalog.schema;
        let names: BTreeSet<_> = names
            .iter()
            .map(|name| schema.table_name("", name).name)
            .collect();
        let databases: BTreeSet<_> = schema
            .tables
            .keys()
            .filter(|table| names.contains(&table.name))
            .map(|table| &table.schema)
            .collect();
        let database = databases
            .first()
            .filter(|_| databases.len() == 1)?
            .to_string();
        schema.defaults.search_path = vec![database.clone()];
        Some(format!(
            "the file is for the database {database}, the only one with tables of these names; --database would settle it"
        ))
    }

    fn statement(&mut self, file: &str, statement: &Statement) -> Result<Step, Error> {
        let line = statement.line;
        self.step = Step {
            file: file.to_owned(),
            line,
            sql: statement.text.clone(),
            waived: statement.waived.clone(),
            ..Step::default()
        };
        self.nesting = Nesting::default();
        self.commands(&statement.commands);
        // Its locks are still held when the deferred triggers fire.
        if self.step.locks.iter().any(Lock::stops_live_writes) {
            self.evaluate(self.session.deferred.clone());
        }
        if !self.session.in_transaction {
            self.session.deferred.clear();
        }
        if !statement.waived.contains(&Rule::NoVerdict)
            && let Some(problem) = self.step.unknown.take()
        {
            return Err(Error::Line { line, problem });
        }
        let longest = (self.timeouts.drain(..)).max_by_key(|limit| limit.unwrap_or(Duration::MAX));
        self.step.lock_timeout =
            (statement.own_lock_timeout).or(longest.unwrap_or(self.lock_timeout()));
        self.carry_locks();
        Ok(std::mem::take(&mut self.step))
    }

    fn commands(&mut self, commands: &[Command]) {
        for choice in commands.chunk_by(|_, next| next.is_otherwise()) {
            self.choice(choice);
        }
    }

    /// What cannot be predicted is recorded, and the rest is still judged.
    fn run(&mut self, command: &Command) {
        match self.with_locks_and_work(command) {
            Ok(()) => {}
            Err(Problem::Missing(what)) if self.nesting.branches > 0 => {
                self.note(format!("{what}, so that part does not run or fails"))
            }
            Err(problem) => {
                let place = self.nesting.routines.last();
                let place = place.map_or(String::new(), |name| format!("in {name}(), "));
                self.step.unknown.get_or_insert(format!("{place}{problem}"));
            }
        }
    }

    fn command(&mut self, command: &Command) -> Predicted {
        self.nesting.count_command()?;
        match command {
            Command::Unknown(problem) => Err(Problem::Unknown(problem.clone())),
            Command::Session(command) => self.session_command(command),
            Command::Data(data) => self.data(data),
            Command::Block(block) => self.block(block),
            Command::Call(procedure) => self.call(procedure),
            _ if self.engine == Engine::Postgres => self.postgres(command),
            _ => self.mysql(command),
        }
    }

    fn advise(&mut self, advice: impl Into<String>) {
        push_new(&mut self.step.advice, advice.into());
    }

    fn guess(&mut self, guess: impl Into<String>) {
        push_new(&mut self.step.guesses, guess.into());
    }

    fn note(&mut self, note: impl Into<String>) {
        push_new(&mut self.step.notes, note.into());
    }

    fn refuse(&mut self, reason: impl Into<String>) {
        self.step.refusal.get_or_insert(reason.into());
    }
}

fn push_new(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}
