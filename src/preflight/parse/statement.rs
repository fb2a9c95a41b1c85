//! The statements that `sqlparser` reads whole, as commands.

use std::time::Duration;

use sqlparser::ast::{
    CascadeOption, CommentObject, CopySource, CreateTrigger, CreateView, DiscardObject, Ident,
    LockTableMode, ObjectName, ObjectType, Statement, TriggerEvent, Use,
};

use super::reader::{Parsed, Reader, refuse};
use super::session;
use crate::preflight::command::{
    Action, AlterTable, Command, CreateTable, Data, IndexOperation, MysqlAction, Name,
    PostgresAction, Rows, SessionCommand, Setting, TableOperation, Write,
};
use crate::sample::schema::{Event, TableKind, Trigger};
use crate::sample::{Engine, LockMode, PostgresMode};

pub const UNKNOWN: &str = "preflight does not know what this kind of statement locks";

impl Reader<'_> {
    pub fn standard_statement(&mut self) -> Parsed<Vec<Command>> {
        let statement = self.parser.parse_statement()?;
        self.lower_statement(&statement)
    }

    pub fn lower_statement(&mut self, statement: &Statement) -> Parsed<Vec<Command>> {
        if let Some(commands) = self.transaction_control(statement) {
            return Ok(commands.into_iter().map(Command::Session).collect());
        }
        match statement {
            Statement::Query(_)
            | Statement::Insert(_)
            | Statement::Update(_)
            | Statement::Delete(_)
            | Statement::Merge(_) => self.data_statement(statement),
            Statement::CreateView(view) => Ok(vec![Command::CreateTable(self.view(view)?)]),
            Statement::Truncate(truncate) => {
                self.context.request.triggers = true;
                let tables = self.lower_names(truncate.table_names.iter().map(|one| &one.name))?;
                let cascade = truncate.cascade == Some(CascadeOption::Cascade);
                Ok(on_each(tables, TableOperation::Truncate { cascade }))
            }
            &Statement::Drop {
                object_type:
                    ObjectType::Table
                    | ObjectType::ForeignTable
                    | ObjectType::View
                    | ObjectType::MaterializedView
                    | ObjectType::Sequence,
                ref names,
                if_exists,
                cascade,
                table: None,
                ..
            } => Ok(vec![Command::Drop {
                tables: self.lower_names(names)?,
                if_exists,
                cascade: self.cascades(cascade),
            }]),
            _ if self.engine == Engine::Postgres => self.lower_for_postgres(statement),
            _ => self.lower_for_mysql(statement),
        }
    }

    /// MySQL accepts the word and ignores it.
    pub fn cascades(&mut self, says_cascade: bool) -> bool {
        let cascades = says_cascade && self.engine == Engine::Postgres;
        self.context.request.dependencies |= cascades;
        cascades
    }

    fn create_trigger(&mut self, create: &CreateTrigger) -> Parsed<Command> {
        let Some(body) = &create.exec_body else {
            return self.expected("EXECUTE FUNCTION");
        };
        let events = create.events.iter().map(|event| match event {
            TriggerEvent::Insert => Event::Insert,
            TriggerEvent::Update(_) => Event::Update,
            TriggerEvent::Delete => Event::Delete,
            TriggerEvent::Truncate => Event::Truncate,
        });
        Ok(Command::CreateTrigger {
            table: self.lower_name(&create.table_name)?,
            trigger: Trigger {
                name: self.unqualified(&create.name).unwrap_or_default(),
                events: events.collect(),
                function: self.lower_name(&body.func_desc.name)?.name,
                enabled: true,
                deferrable: create.is_constraint,
            },
        })
    }

    fn lower_for_postgres(&mut self, statement: &Statement) -> Parsed<Vec<Command>> {
        use PostgresMode::{AccessExclusive, ShareUpdateExclusive};
        let (table, if_exists, mode) = match statement {
            Statement::CreateTrigger(create) => return Ok(vec![self.create_trigger(create)?]),
            Statement::CreatePolicy(create) => (&create.table_name, false, AccessExclusive),
            Statement::CreateRule(create) => {
                let table = self.lower_name(&create.table_name)?;
                return Ok(on_each(vec![table], TableOperation::AddRule));
            }
            Statement::AlterTrigger(alter) => (&alter.table_name, false, AccessExclusive),
            Statement::AlterPolicy(alter) => (&alter.table_name, false, AccessExclusive),
            Statement::DropPolicy(drop) => (&drop.table_name, drop.if_exists, AccessExclusive),
            Statement::DropRule(drop) => (&drop.table_name, drop.if_exists, AccessExclusive),
            Statement::DropTrigger(drop) => {
                let Some(table) = &drop.table_name else {
                    return self.expected("ON");
                };
                let name = self.unqualified(&drop.trigger_name).unwrap_or_default();
                return Ok(vec![Command::AlterTable(AlterTable {
                    table: self.lower_name(table)?,
                    if_exists: drop.if_exists,
                    only: false,
                    actions: vec![Action::Postgres(PostgresAction::DropTrigger(name))],
                })]);
            }
            Statement::Comment {
                object_type: CommentObject::Column,
                object_name,
                ..
            } => {
                let parts = object_name.0.split_last().map_or(&[][..], |(_, rest)| rest);
                // It may be a composite type's column.
                (&ObjectName(parts.to_vec()), true, ShareUpdateExclusive)
            }
            Statement::Comment { object_name, .. } => (object_name, false, ShareUpdateExclusive),
            _ => return self.other_postgres_statement(statement),
        };
        let table = self.lower_name(table)?;
        Ok(vec![catalog_change(table, if_exists, mode)])
    }

    fn other_postgres_statement(&mut self, statement: &Statement) -> Parsed<Vec<Command>> {
        Ok(match statement {
            Statement::Set(set) => self.postgres_set(set)?,
            Statement::Reset(reset) => session::postgres_reset(&reset.reset)?,
            Statement::Discard {
                object_type: DiscardObject::ALL,
            } => vec![Command::Session(SessionCommand::ResetAll)],
            Statement::Copy {
                source: CopySource::Table { table_name, .. },
                to: false,
                ..
            } => {
                self.context.request.triggers = true;
                vec![load_into(self.lower_name(table_name)?)]
            }
            Statement::CreateSequence {
                name, temporary, ..
            } => vec![Command::CreateTable(CreateTable {
                temporary: *temporary,
                ..CreateTable::new(self.lower_name(name)?, TableKind::Sequence)
            })],
            &Statement::Drop {
                object_type: ObjectType::Index,
                ref names,
                if_exists,
                cascade,
                table: None,
                ..
            } => {
                let cascade = self.cascades(cascade);
                let drop = |index| Command::OnIndex {
                    index,
                    if_exists,
                    operation: IndexOperation::Drop {
                        concurrently: false,
                        cascade,
                    },
                };
                self.lower_names(names)?.into_iter().map(drop).collect()
            }
            Statement::Lock(lock) => {
                self.own_lock_timeout = lock.nowait.then_some(Duration::ZERO);
                let tables = self.lower_names(lock.tables.iter().map(|table| &table.name))?;
                let mode = LockMode::Postgres(lock_mode(lock.lock_mode.as_ref()));
                on_each(tables, TableOperation::Lock(mode))
            }
            Statement::RefreshMaterializedView(refresh) => {
                let concurrently = refresh.concurrently;
                let view = self.lower_name(&refresh.name)?;
                on_each(vec![view], TableOperation::Refresh { concurrently })
            }
            _ => return refuse(UNKNOWN),
        })
    }

    fn lower_for_mysql(&mut self, statement: &Statement) -> Parsed<Vec<Command>> {
        match statement {
            Statement::Use(Use::Object(database)) => {
                let path = vec![self.lower_name(database)?.name];
                Ok(session::set(Setting::SearchPath(Some(path)), false))
            }
            Statement::RenameTable(pairs) => pairs
                .iter()
                .map(|pair| {
                    let action = self.rename_to(&pair.new_name)?;
                    Ok(Command::alter(
                        self.lower_name(&pair.old_name)?,
                        vec![action],
                    ))
                })
                .collect(),
            Statement::Drop {
                object_type: ObjectType::Index,
                names,
                table: Some(table),
                ..
            } if names.len() == 1 => {
                let index = self.unqualified(&names[0]).unwrap_or_default();
                let action = Action::Mysql(MysqlAction::DropIndex(index));
                Ok(vec![self.index_statement(table, vec![action])?])
            }
            Statement::DropTrigger(drop) => Ok(vec![Command::DropTrigger(
                self.lower_name(&drop.trigger_name)?,
            )]),
            _ => refuse(UNKNOWN),
        }
    }

    fn transaction_control(&mut self, statement: &Statement) -> Option<Vec<SessionCommand>> {
        let savepoint = |name: &Ident| self.member_name(name);
        let (command, chain) = match statement {
            Statement::StartTransaction { .. } => {
                self.eat_all(&["[NOT] DEFERRABLE", "WITH CONSISTENT SNAPSHOT"]);
                (SessionCommand::Begin, false)
            }
            Statement::Commit { chain, .. } => (SessionCommand::Commit, *chain),
            Statement::Rollback {
                savepoint: Some(name),
                ..
            } => (SessionCommand::RollbackTo(savepoint(name)), false),
            Statement::Rollback { chain, .. } => (SessionCommand::Rollback, *chain),
            Statement::Savepoint { name } => (SessionCommand::Savepoint(savepoint(name)), false),
            Statement::ReleaseSavepoint { .. } => return Some(Vec::new()),
            _ => return None,
        };
        let next = chain.then_some(SessionCommand::Begin);
        Some([command].into_iter().chain(next).collect())
    }

    /// Also reads the closing clauses that `sqlparser` lacks.
    pub fn view(&mut self, view: &CreateView) -> Parsed<CreateTable> {
        let kind = if view.materialized {
            TableKind::MaterializedView
        } else {
            TableKind::View
        };
        let loaded = view.materialized && !self.eat("WITH NO DATA");
        self.eat_any(&["WITH DATA", "WITH [CASCADED|LOCAL] CHECK OPTION"]);
        Ok(CreateTable {
            or_replace: view.or_replace,
            temporary: view.temporary,
            reads: self.query(&view.query)?,
            calls: self.calls_in(&view.query),
            loaded,
            ..CreateTable::new(self.lower_name(&view.name)?, kind)
        })
    }
}

fn lock_mode(mode: Option<&LockTableMode>) -> PostgresMode {
    match mode {
        Some(LockTableMode::AccessShare) => PostgresMode::AccessShare,
        Some(LockTableMode::RowShare) => PostgresMode::RowShare,
        Some(LockTableMode::RowExclusive) => PostgresMode::RowExclusive,
        Some(LockTableMode::ShareUpdateExclusive) => PostgresMode::ShareUpdateExclusive,
        Some(LockTableMode::Share) => PostgresMode::Share,
        Some(LockTableMode::ShareRowExclusive) => PostgresMode::ShareRowExclusive,
        Some(LockTableMode::Exclusive) => PostgresMode::Exclusive,
        Some(LockTableMode::AccessExclusive) | None => PostgresMode::AccessExclusive,
    }
}

pub fn on_each(tables: Vec<Name>, operation: TableOperation) -> Vec<Command> {
    let command = |table| Command::OnTable {
        table,
        if_exists: false,
        operation,
    };
    tables.into_iter().map(command).collect()
}

pub fn catalog_change(table: Name, if_exists: bool, mode: PostgresMode) -> Command {
    Command::OnTable {
        table,
        if_exists,
        operation: TableOperation::Catalog(LockMode::Postgres(mode)),
    }
}

pub fn load_into(table: Name) -> Command {
    Command::Data(Data {
        writes: vec![Write {
            table,
            events: &[Event::Insert],
            rows: Rows::Loaded,
        }],
        ..Data::default()
    })
}
