//! Replays a script against a catalog, so that each statement meets the tables and settings that the earlier ones leave.

mod advice;
mod catalog;
mod mysql;
mod mysql_alter;
mod mysql_column;
mod postgres;
mod postgres_alter;
mod session;

use std::collections::BTreeSet;

use self::catalog::Catalog;
use self::session::Session;
use super::command::{Command, Data, Name, Rows, SessionCommand, Statement};
use super::forecast::{Forecast, Lock, Origin, Role, Span, Step, Work, WorkKind};
use super::{Error, Script};
use crate::sample::schema::{IndexKind, Schema, TableKind, TableName};
use crate::sample::{Engine, LockMode, MetadataMode, PostgresMode};

/// The error says why the statement cannot be predicted.
type Predicted<T = ()> = Result<T, String>;

struct Replay<'a> {
    engine: Engine,
    statements: &'a [Statement],
    catalog: Catalog,
    session: Session,
    /// The state at `BEGIN` and at each savepoint; `None` if the script never rolls back.
    checkpoints: Option<Vec<(Option<String>, Catalog, Session)>>,
    step: Step,
}

impl Script {
    /// `single_transaction` says that the tool which runs the file wraps it in a transaction.
    pub fn forecast(&self, schema: &Schema, single_transaction: bool) -> Result<Forecast, Error> {
        let commands = || {
            self.statements
                .iter()
                .flat_map(|statement| &statement.commands)
        };
        let rolls_back = commands().any(|command| {
            matches!(
                command,
                Command::Session(SessionCommand::Rollback | SessionCommand::RollbackTo(_))
            )
        });
        let mut replay = Replay {
            engine: self.engine,
            statements: &self.statements,
            catalog: Catalog::new(schema.clone()),
            session: Session::default(),
            checkpoints: rolls_back.then(Vec::new),
            step: Step::default(),
        };
        let mut guesses = Vec::from_iter(schema.unread.clone());
        let chooses_database = commands().any(SessionCommand::is_search_path);
        if self.engine != Engine::Postgres
            && schema.defaults.search_path.is_empty()
            && !chooses_database
        {
            guesses.extend(replay.assume_database(self.names()));
        }
        if single_transaction {
            replay.begin();
        }
        let steps = self
            .statements
            .iter()
            .map(|statement| replay.statement(statement))
            .collect::<Result<_, _>>()?;
        Ok(Forecast {
            server: schema.server.clone(),
            database: schema.database.clone(),
            steps,
            guesses,
        })
    }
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

    fn statement(&mut self, statement: &Statement) -> Result<Step, Error> {
        let line = statement.line;
        self.step = Step {
            line,
            sql: statement.text.clone(),
            ..Step::default()
        };
        for command in &statement.commands {
            self.command(command)
                .map_err(|problem| Error::Line { line, problem })?;
        }
        self.step.lock_timeout = statement.own_lock_timeout.or(self.lock_timeout());
        self.carry_locks();
        Ok(std::mem::take(&mut self.step))
    }

    fn command(&mut self, command: &Command) -> Predicted {
        match command {
            Command::Session(command) => self.session_command(command),
            Command::Data(data) => self.data(data),
            _ if self.engine == Engine::Postgres => self.postgres(command),
            _ => self.mysql(command),
        }
    }

    fn data(&mut self, data: &Data) -> Predicted {
        if self.engine == Engine::Postgres {
            self.vet_calls(data)?;
        }
        let mode = self.pick(PostgresMode::RowExclusive, MetadataMode::SharedWrite);
        for name in &data.writes {
            let table = self.existing(name)?;
            self.lock(&table, mode, Role::Target);
            match &data.rows {
                Rows::Listed => {}
                Rows::Loaded => self.load(&table, &data.reads),
                Rows::Found { pinned } => self.find_rows(&table, pinned),
            }
        }
        let only_read = data.reads.iter().filter(|name| !data.writes.contains(name));
        only_read.for_each(|name| _ = self.scan_source(name));
        self.read(&data.reads);
        Ok(())
    }

    /// A volatile function can run DDL, and that is what a query calls one for. A write calls one for its value.
    fn vet_calls(&mut self, data: &Data) -> Predicted {
        for call in &data.calls {
            let known = self.catalog.schema.functions.get(call);
            if known.is_some_and(|function| function.built_in || !function.volatile) {
                continue;
            }
            if data.writes.is_empty() {
                return Err(format!(
                    "cannot understand `{}`: preflight cannot see what the function {call} runs",
                    self.step.sql
                ));
            }
            self.guess(format!("{call}() only gives a value, and runs no DDL"));
        }
        Ok(())
    }

    fn find_rows(&mut self, table: &TableName, pinned: &[String]) {
        let by_key = self.catalog.table(table).indexes.iter().any(|index| {
            matches!(index.kind, IndexKind::Primary | IndexKind::Unique)
                && index.columns.iter().all(|column| pinned.contains(column))
        });
        if !by_key && self.work(table, WorkKind::Scan, advice::BATCHES) {
            self.guess(format!(
                "it reads all of {table}, since it does not pick its rows by a unique key"
            ));
            if self.catalog.schema.has_row_replicas && !self.catalog.table(table).has_key() {
                self.note(format!(
                    "{table} has no primary key, so a replica may search it for each row that changes and fall far behind; add a key first"
                ));
            }
        }
    }

    fn load(&mut self, table: &TableName, reads: &[Name]) {
        self.catalog.mark_loaded(table);
        for name in reads {
            if let Some(source) = self.scan_source(name)
                && self.engine != Engine::Postgres
            {
                self.note(format!("under REPEATABLE READ it locks the rows that it reads from {source} against writers"));
            }
        }
    }

    /// The table, unless it is known to be empty.
    fn scan_source(&mut self, name: &Name) -> Option<TableName> {
        let source = self.find(name)?;
        let scans = self.catalog.table(&source).kind != TableKind::Sequence
            && self.work(&source, WorkKind::Scan, "");
        scans.then(|| {
            self.guess(format!("its query reads all of {source}"));
            source
        })
    }

    fn read(&mut self, names: &[Name]) {
        let mode = self.pick(PostgresMode::AccessShare, MetadataMode::SharedRead);
        for table in names
            .iter()
            .filter_map(|name| self.find(name))
            .collect::<Vec<_>>()
        {
            if self.step.locks.iter().all(|lock| lock.table != table) {
                self.lock(&table, mode, Role::Source);
            }
        }
    }

    fn pick(&self, postgres: PostgresMode, mysql: MetadataMode) -> LockMode {
        if self.engine == Engine::Postgres {
            LockMode::Postgres(postgres)
        } else {
            LockMode::Metadata(mysql)
        }
    }

    fn lock(&mut self, table: &TableName, mode: LockMode, role: Role) {
        self.lock_for(table, mode, role, Span::Statement);
    }

    fn lock_for(&mut self, table: &TableName, mode: LockMode, role: Role, span: Span) {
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

    /// Keeps one lock for each table and span: the strongest, with the first reason given.
    fn take(&mut self, lock: Lock) {
        match self
            .step
            .locks
            .iter_mut()
            .find(|taken| taken.table == lock.table && taken.span == lock.span)
        {
            Some(taken) => taken.mode = taken.mode.max(lock.mode),
            None => self.step.locks.push(lock),
        }
    }

    /// Records work whose length depends on the table's size. False for a table that this file made and left empty.
    fn work(&mut self, table: &TableName, kind: WorkKind, advice: &str) -> bool {
        if self.catalog.origin(table) == (Origin::New { loaded: false }) {
            return false;
        }
        let (bytes, rows) = self.catalog.size(table);
        match self.step.work.iter_mut().find(|work| work.table == *table) {
            Some(work) => work.kind = work.kind.max(kind),
            None => self.step.work.push(Work {
                table: table.clone(),
                kind,
                bytes,
                rows,
            }),
        }
        if self.catalog.is_live(table) && !advice.is_empty() {
            self.advise(advice);
        }
        true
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

    fn in_schema(&self, schema: &str, name: &str) -> TableName {
        self.catalog.schema.table_name(schema, name)
    }

    /// Where the server would look for `name`, in order.
    fn candidates(&self, name: &Name) -> Vec<TableName> {
        let schemas = match &name.schema {
            Some(schema) => vec![schema.as_str()],
            None => std::iter::once(catalog::TEMPORARY_SCHEMA)
                .chain(self.search_path().iter().map(String::as_str))
                .collect(),
        };
        schemas
            .into_iter()
            .map(|schema| self.in_schema(schema, &name.name))
            .collect()
    }

    fn find(&self, name: &Name) -> Option<TableName> {
        self.candidates(name)
            .into_iter()
            .find(|table| self.catalog.schema.tables.contains_key(table))
    }

    /// Where the server would create `name`.
    fn place(&self, name: &Name) -> Predicted<TableName> {
        let schema = name
            .schema
            .as_ref()
            .or(self.search_path().iter().find(|schema| *schema != "$user"));
        match schema {
            Some(schema) => Ok(self.in_schema(schema, &name.name)),
            None if self.engine == Engine::Postgres => {
                Err(format!("{name} has no schema, and search_path is empty"))
            }
            None => Err(format!(
                "cannot tell which database {name} is in; give --database, or put USE in the file"
            )),
        }
    }

    fn existing(&self, name: &Name) -> Predicted<TableName> {
        if let Some(table) = self.find(name) {
            return Ok(table);
        }
        let table = self.place(name)?;
        let schema = &self.catalog.schema;
        Err(match (&schema.database, &schema.unread) {
            (Some(database), _) => format!(
                "there is no table {table} in the database {database}; --database names another"
            ),
            (None, _) if schema.visible_schemas.contains(&table.schema) => {
                format!("there is no table {table}")
            }
            (None, Some(_)) => format!(
                "cannot find the table {table} while InnoDB's dictionary cannot be read; try again"
            ),
            (None, None) => format!(
                "there is no InnoDB table {table}; to see views and other tables: {}",
                self.settling_grant(&table)
            ),
        })
    }

    fn existing_or_skipped(
        &mut self,
        name: &Name,
        if_exists: bool,
    ) -> Predicted<Option<TableName>> {
        if if_exists && self.find(name).is_none() {
            self.note(format!("there is no table {name}, so it does nothing"));
            return Ok(None);
        }
        self.existing(name).map(Some)
    }

    /// Records the table, unless the server has one of that name. Then it stays live, whatever the file says of it.
    fn create(&mut self, create: &super::command::CreateTable) -> Predicted<Option<TableName>> {
        let table = if create.temporary {
            self.in_schema(catalog::TEMPORARY_SCHEMA, &create.name.name)
        } else {
            self.place(&create.name)?
        };
        if self.catalog.schema.tables.contains_key(&table) {
            if create.or_replace {
                self.lock(
                    &table,
                    self.pick(PostgresMode::AccessExclusive, MetadataMode::Exclusive),
                    Role::Target,
                );
                self.read(&create.reads);
            } else {
                self.note(format!("{table} exists already, and is taken to be in use"));
            }
            return Ok(None);
        }
        let like = create
            .like
            .as_ref()
            .map(|like| self.existing(like))
            .transpose()?;
        self.catalog.create(&table, create.kind, like.as_ref());
        if create.kind != TableKind::Sequence {
            self.lock(
                &table,
                self.pick(PostgresMode::AccessExclusive, MetadataMode::Exclusive),
                Role::Target,
            );
        }
        self.read(create.like.as_slice());
        self.read(&create.reads);
        if create.loaded {
            self.load(&table, &create.reads);
        }
        Ok(Some(table))
    }
}

fn push_new(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}
