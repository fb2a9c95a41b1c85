//! The statements of MySQL and MariaDB whose grammar `sqlparser` lacks, in whole or in part.

use std::time::Duration;

use sqlparser::ast::ObjectName;

use super::reader::{Parsed, Reader, refuse};
use super::session;
use super::statement::{load_into, on_each};
use crate::preflight::command::{
    Action, Algorithm, Command, CreateTable, LockTimeout, MysqlAction, SessionCommand, Setting,
    TableOperation,
};
use crate::sample::schema::{IndexKind, TableKind, Trigger};
use crate::sample::{LockMode, MetadataMode};

/// Openings of statements that lock no table.
const TABLELESS: [&str; 7] = [
    "GRANT|REVOKE",
    "SHOW [CREATE]",
    "CREATE|ALTER|DROP USER|ROLE",
    "CREATE DATABASE|SCHEMA",
    "DROP PROCEDURE|FUNCTION|EVENT",
    "FLUSH PRIVILEGES",
    "DEALLOCATE|DROP PREPARE",
];

const ROUTINE_TRAITS: [&str; 5] = [
    "COMMENT|LANGUAGE _",
    "[NOT] DETERMINISTIC",
    "CONTAINS|NO SQL",
    "READS|MODIFIES SQL DATA",
    "SQL SECURITY _",
];

impl Reader<'_> {
    pub fn mysql_statement(&mut self) -> Parsed<Vec<Command>> {
        if self.eat("SET STATEMENT") {
            for setting in self.mysql_set()? {
                match setting {
                    Setting::LockTimeout(Some(LockTimeout::After(timeout))) => {
                        self.own_lock_timeout = Some(timeout)
                    }
                    _ => {
                        return refuse(
                            "preflight follows only a literal lock_wait_timeout in SET STATEMENT",
                        );
                    }
                }
            }
            self.expect("FOR")?;
        }
        if self.sees("ALTER|CREATE|DROP|RENAME|TRUNCATE|OPTIMIZE|LOCK") {
            self.lift_wait_clause();
        }
        if self.eat("SET") {
            Ok(self
                .mysql_set()?
                .into_iter()
                .flat_map(|setting| session::set(setting, false))
                .collect())
        } else if self.sees("SELECT") {
            self.mysql_select()
        } else if self.sees("UPDATE") {
            let statement = self.mysql_update()?;
            self.data_statement(&statement)
        } else if self
            .eat("LOAD DATA [LOW_PRIORITY|CONCURRENT] [LOCAL] INFILE _ [REPLACE|IGNORE] INTO TABLE")
        {
            let table = self.name()?;
            self.skip_rest()?;
            Ok(vec![load_into(table)])
        } else if self.eat_any(&TABLELESS) {
            self.skip_rest()?;
            Ok(Vec::new())
        } else if self.sees("ALTER [ONLINE] [IGNORE] TABLE") {
            Ok(vec![self.mysql_alter_table()?])
        } else if self.sees("ALTER ALGORITHM|DEFINER|SQL|VIEW") || self.sees("CREATE") {
            self.mysql_create()
        } else if self.eat("LOCK TABLE|TABLES") {
            let mut commands = vec![Command::Session(SessionCommand::UnlockTables)];
            commands.extend(self.list(Self::lock_table)?);
            Ok(commands)
        } else if self.eat("UNLOCK TABLE|TABLES") {
            Ok(vec![Command::Session(SessionCommand::UnlockTables)])
        } else if self.eat("OPTIMIZE [NO_WRITE_TO_BINLOG|LOCAL] TABLE") {
            Ok(on_each(self.list(Self::name)?, TableOperation::Compact))
        } else if self.eat("ANALYZE [NO_WRITE_TO_BINLOG|LOCAL] TABLE") {
            Ok(on_each(self.list(Self::name)?, TableOperation::Analyze))
        } else if self.sees("SOURCE") {
            refuse("preflight does not open the file; name it on the command line")
        } else if self.eat("DO") {
            // It is a query whose result is thrown away.
            let values = self.list(|reader| reader.parser.parse_expr())?;
            Ok(vec![Command::Data(self.reads_in(&values)?)])
        } else {
            if self.sees("DROP INDEX") {
                self.lift("INDEX", "IF EXISTS", "ON");
            }
            self.standard_statement()
        }
    }

    /// MariaDB's time-out for one statement, which follows the table's name or the index's columns.
    fn lift_wait_clause(&mut self) {
        const PLACES: [&str; 3] = [
            "TABLE|TRUNCATE|ON|EXISTS _ [()]",
            "TABLE|TRUNCATE|ON|EXISTS _ . _ [()]",
            "READ|WRITE",
        ];
        // Past these words the same tokens could be a column or part of a body.
        let end = "ADD|MODIFY|CHANGE|AS|EACH|PROCEDURE|FUNCTION|EVENT";
        let clause = PLACES.iter().find_map(|place| {
            self.lift(place, "WAIT #", end)
                .or_else(|| self.lift(place, "NOWAIT", end))
        });
        let seconds = match clause.as_deref() {
            Some([_]) => Some(0),
            Some([_, seconds]) => seconds.to_string().parse().ok(),
            _ => None,
        };
        self.own_lock_timeout = seconds.map(Duration::from_secs).or(self.own_lock_timeout);
    }

    /// `sqlparser` takes no database before the name.
    fn lock_table(&mut self) -> Parsed<Command> {
        let table = self.name()?;
        if !self.sees("READ|WRITE|LOW_PRIORITY") {
            self.expect("[AS] _")?;
        }
        let mode = if self.eat("READ [LOCAL]") {
            MetadataMode::SharedReadOnly
        } else {
            self.expect("[LOW_PRIORITY] WRITE")?;
            MetadataMode::SharedNoReadWrite
        };
        Ok(Command::OnTable {
            table,
            if_exists: false,
            operation: TableOperation::Lock(LockMode::Metadata(mode)),
        })
    }

    fn mysql_create(&mut self) -> Parsed<Vec<Command>> {
        let or_replace = self.eat_any(&["ALTER", "CREATE OR REPLACE"]);
        self.eat("CREATE");
        self.eat("ALGORITHM = _");
        if self.eat("DEFINER =") {
            self.skip_until("SQL|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT")?;
        }
        self.eat("SQL SECURITY _");
        let temporary = self.eat("TEMPORARY");
        let command = if self.eat("TABLE") {
            Command::CreateTable(CreateTable {
                or_replace,
                temporary,
                ..self.mysql_create_table()?
            })
        } else if self.sees("VIEW") {
            let view = self
                .parser
                .parse_create_view(false, or_replace, false, None)?;
            Command::CreateTable(self.view(&view)?)
        } else if self.sees("[UNIQUE|FULLTEXT|SPATIAL] INDEX") {
            self.mysql_create_index()?
        } else if self.eat("TRIGGER") {
            self.eat("IF NOT EXISTS");
            let name = self.name()?.name;
            self.expect("BEFORE|AFTER INSERT|UPDATE|DELETE ON")?;
            let table = self.name()?;
            self.expect("FOR EACH ROW")?;
            self.skip_rest()?;
            // The server lets it run no DDL and lock no table, so there is nothing in it to follow.
            let trigger = Trigger {
                name,
                events: Vec::new(),
                function: String::new(),
                enabled: false,
                deferrable: false,
            };
            Command::CreateTrigger { table, trigger }
        } else if !self.sees("PROCEDURE IF") && self.eat("PROCEDURE") {
            let mut name = self.name()?;
            name.name = name.name.to_lowercase();
            self.expect("()")?;
            self.eat_all(&ROUTINE_TRAITS);
            Command::CreateRoutine {
                name,
                volatile: true,
                has_arguments: false,
                body: Some(self.unquoted_body()),
            }
        } else if self.eat("PROCEDURE|FUNCTION|EVENT") {
            self.take_rest();
            return Ok(Vec::new());
        } else {
            return self.expected("a kind of object that preflight knows");
        };
        Ok(vec![command])
    }

    fn mysql_create_table(&mut self) -> Parsed<CreateTable> {
        self.eat("IF NOT EXISTS");
        let mut table = CreateTable::new(self.name()?, TableKind::Table);
        if self.eat("LIKE") {
            table.like = Some(self.name()?);
            return Ok(table);
        }
        if self.sees("(") && !self.sees("( SELECT") {
            self.table_elements(&mut table)?;
        }
        table
            .elements
            .extend(self.table_options()?.into_iter().map(Action::Mysql));
        if self.partitioning() {
            table.kind = TableKind::Partitioned;
        }
        if self.eat("[IGNORE|REPLACE] AS") || self.sees("SELECT|WITH|(") {
            let query = self.parser.parse_query()?;
            table.reads = self.query(&query)?;
            table.loaded = true;
        }
        Ok(table)
    }

    fn mysql_create_index(&mut self) -> Parsed<Command> {
        let kinds = [
            ("UNIQUE", IndexKind::Unique),
            ("FULLTEXT", IndexKind::Fulltext),
            ("SPATIAL", IndexKind::Spatial),
        ];
        let kind = kinds
            .iter()
            .find(|(word, _)| self.eat(word))
            .map_or(IndexKind::Plain, |(_, kind)| *kind);
        self.expect("INDEX")?;
        let no_copy = self.lift("_|()", "ALGORITHM [=] NOCOPY", ";");
        let start = self.parser.index();
        let create = self.parser.parse_create_index(kind == IndexKind::Unique)?;
        self.key_options();
        let mut index = self.created_index(&create, kind);
        index.hashed = self.has_read_using_hash(start);
        let mut actions = vec![Action::AddIndex(index)];
        actions.extend(no_copy.map(|_| Action::Mysql(MysqlAction::Algorithm(Algorithm::Nocopy))));
        for clause in &create.alter_options {
            actions.push(self.lower_action(clause)?);
        }
        self.index_statement(&create.table_name, actions)
    }

    /// `CREATE INDEX` or `DROP INDEX` as the `ALTER TABLE` that it stands for, with the clauses still to be read.
    pub fn index_statement(
        &mut self,
        table: &ObjectName,
        mut actions: Vec<Action>,
    ) -> Parsed<Command> {
        while self.sees("ALGORITHM|LOCK") {
            self.mysql_action(&mut actions)?;
        }
        Ok(Command::alter(self.lower_name(table)?, actions))
    }
}
