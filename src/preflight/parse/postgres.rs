//! PostgreSQL's statements whose grammar `sqlparser` lacks, in whole or in part.

use sqlparser::tokenizer::Token;

use super::reader::{Parsed, Reader, has_word, refuse};
use super::statement::{catalog_change, on_each};
use super::{session, split};
use crate::preflight::command::{
    Command, CreateTable, IndexOperation, Name, Setting, TableOperation,
};
use crate::sample::PostgresMode;
use crate::sample::schema::{IndexKind, TableKind};

/// Openings of statements that lock no table whatever follows, unless they cascade.
const TABLELESS: [&str; 16] = [
    "GRANT|REVOKE|SHOW|NOTIFY|DEALLOCATE",
    "SET CONSTRAINTS",
    "DROP STATISTICS|PUBLICATION",
    "ALTER DEFAULT PRIVILEGES",
    "CREATE|DROP EXTENSION|TYPE|COLLATION|CAST|OPERATOR|ROLE|USER|GROUP|SERVER",
    "CREATE [OR] [REPLACE] AGGREGATE",
    "CREATE|ALTER|DROP TEXT SEARCH",
    "ALTER FUNCTION|PROCEDURE|ROUTINE|AGGREGATE|COLLATION|SCHEMA|ROLE|USER",
    "ALTER TYPE _ ADD|RENAME VALUE|TO",
    "ALTER TYPE _ . _ ADD|RENAME VALUE|TO",
    "ALTER TYPE|DOMAIN|DATABASE|STATISTICS|PUBLICATION _ OWNER TO",
    "ALTER TYPE|DOMAIN|STATISTICS _ . _ OWNER TO",
    "ALTER DATABASE _ SET _ =|TO",
    "ALTER EXTENSION _ SET SCHEMA",
    "CREATE SCHEMA",
    "COMMENT ON",
];

impl Reader<'_> {
    pub fn postgres_statement(&mut self) -> Parsed<Vec<Command>> {
        let drops = self.sees("DROP");
        if self.sees("COMMENT ON [MATERIALIZED|FOREIGN] TABLE|COLUMN|VIEW") {
            self.standard_statement()
        } else if let Some(commands) = self.postgres_object()? {
            Ok(commands)
        } else if self.eat_any(&TABLELESS) {
            if has_word(&self.skip_rest()?, "CASCADE") && drops {
                return refuse(
                    "CASCADE reaches tables that preflight cannot list; drop what depends on it first",
                );
            }
            Ok(Vec::new())
        } else if self.eat("DO") {
            self.do_block()
        } else if self.eat("SET SCHEMA") {
            let path = vec![self.parser.parse_literal_string()?];
            Ok(session::set(Setting::SearchPath(Some(path)), false))
        } else if self.eat("RESET TIME ZONE") {
            Ok(session::set(Setting::UtcTimeZone(false), false))
        } else if self.eat("CREATE|ALTER PUBLICATION _ FOR|ADD|SET|DROP TABLE") {
            let tables = self.whole_tables()?;
            self.eat("WITH ()");
            let publish = |table| catalog_change(table, false, PostgresMode::ShareUpdateExclusive);
            Ok(tables.into_iter().map(publish).collect())
        } else if self.eat("DROP INDEX CONCURRENTLY") {
            Ok(vec![Command::OnIndex {
                if_exists: self.eat("IF EXISTS"),
                index: self.name()?,
                operation: IndexOperation::Drop {
                    concurrently: true,
                    cascade: false,
                },
            }])
        } else if let Some(command) = self.postgres_create()? {
            Ok(vec![command])
        } else if let Some(command) = self.postgres_alter()? {
            Ok(vec![command])
        } else if let Some(commands) = self.postgres_maintenance()? {
            Ok(commands)
        } else if self.sees(split::PYTHON) {
            refuse(
                "Django runs Python here, which preflight cannot see; give it a migration of its own",
            )
        } else if *self.token(0) == Token::Backslash {
            refuse("preflight does not follow this psql command")
        } else {
            if self.sees("CREATE [OR] [REPLACE] [CONSTRAINT] TRIGGER") {
                // `sqlparser` takes the function's arguments for types.
                self.lift("EXECUTE _ _", "()", ";");
                self.lift("EXECUTE _ _ . _", "()", ";");
            } else if self.sees("UPDATE|DELETE") {
                // Without it the statement counts as a scan, as its cursor is.
                self.lift("_|()", "WHERE CURRENT OF _", ";");
            }
            self.standard_statement()
        }
    }

    fn postgres_create(&mut self) -> Parsed<Option<Command>> {
        let temporary = self.sees("CREATE [GLOBAL|LOCAL] TEMP|TEMPORARY");
        let unique = self.sees("CREATE UNIQUE");
        Ok(Some(if self.eat("CREATE [UNIQUE] INDEX") {
            self.postgres_create_index(unique)?
        } else if self.eat("CREATE [GLOBAL|LOCAL] [TEMP|TEMPORARY|UNLOGGED] TABLE") {
            Command::CreateTable(CreateTable {
                temporary,
                ..self.postgres_create_table()?
            })
        } else if self.eat("CREATE STATISTICS") {
            self.skip_until("FROM")?;
            self.expect("FROM")?;
            catalog_change(self.name()?, false, PostgresMode::ShareUpdateExclusive)
        } else {
            return Ok(None);
        }))
    }

    fn postgres_create_index(&mut self, unique: bool) -> Parsed<Command> {
        let only = self.lift("ON", "ONLY", ";").is_some();
        self.lift("()|DISTINCT", "TABLESPACE _", ";");
        let create = self.parser.parse_create_index(unique)?;
        let kind = if unique {
            IndexKind::Unique
        } else {
            IndexKind::Plain
        };
        Ok(Command::CreateIndex {
            table: self.lower_name(&create.table_name)?,
            index: self.created_index(&create, kind),
            only,
            concurrently: create.concurrently,
            if_not_exists: create.if_not_exists,
        })
    }

    /// `parse_create_table` leaves no room for the attributes of columns and constraints that `sqlparser` lacks.
    fn postgres_create_table(&mut self) -> Parsed<CreateTable> {
        self.eat("IF NOT EXISTS");
        let mut table = CreateTable::new(self.name()?, TableKind::Table);
        if self.eat("PARTITION OF") {
            table.partition_of = Some(self.name()?);
            if self.sees("(") && has_word(&self.group()?, "REFERENCES") {
                return refuse("add the partition's own foreign key in a statement of its own");
            }
            if !self.eat_any(&["DEFAULT", "FOR VALUES FROM () TO ()"]) {
                self.expect("FOR VALUES IN|WITH ()")?;
            }
        } else if self.sees("() AS") {
            self.eat("()");
        } else if self.sees("(") {
            self.table_elements(&mut table)?;
        }
        if self.eat("INHERITS (") {
            table.inherits = self.list(Self::name)?;
            self.expect(")")?;
        }
        if self.eat("PARTITION BY _ ()") {
            table.kind = TableKind::Partitioned;
        }
        self.eat_all(&[
            "USING|TABLESPACE _",
            "WITH ()",
            "WITHOUT OIDS",
            "ON COMMIT DROP|DELETE|PRESERVE [ROWS]",
        ]);
        if self.eat("AS") {
            let query = self.parser.parse_query()?;
            table.reads = self.query(&query)?;
            table.calls = self.calls_in(&query);
            table.loaded = !self.eat("WITH NO DATA");
            self.eat("WITH DATA");
        }
        Ok(table)
    }

    fn postgres_maintenance(&mut self) -> Parsed<Option<Vec<Command>>> {
        let (tables, operation) = if self.eat("ANALYZE|ANALYSE [()] [VERBOSE]") {
            // Without a table it samples each in turn, under a lock that stops neither reads nor writes.
            if self.at_end() {
                return Ok(Some(Vec::new()));
            }
            (self.whole_tables()?, TableOperation::Analyze)
        } else if self.eat("VACUUM") {
            let operation = if self.has_option("FULL")? || self.eat("FULL") {
                TableOperation::Compact
            } else {
                TableOperation::Vacuum
            };
            self.eat("[FREEZE] [VERBOSE] [ANALYZE]");
            (self.whole_tables()?, operation)
        } else if self.eat("CLUSTER [()|VERBOSE]") {
            let table = self.name()?;
            self.eat("USING _");
            (vec![table], TableOperation::Compact)
        } else if self.eat("REINDEX") {
            let optioned = self.has_option("CONCURRENTLY")?;
            let one_index = self.sees("INDEX");
            self.expect("INDEX|TABLE")?;
            let concurrently = self.eat("CONCURRENTLY") || optioned;
            let name = self.name()?;
            if one_index {
                return Ok(Some(vec![Command::OnIndex {
                    index: name,
                    if_exists: false,
                    operation: IndexOperation::Rebuild { concurrently },
                }]));
            }
            (vec![name], TableOperation::Reindex { concurrently })
        } else {
            return Ok(None);
        };
        Ok(Some(on_each(tables, operation)))
    }

    /// Reads a list such as `(VERBOSE, FULL false)`, if one stands here, and says whether it switches `name` on.
    fn has_option(&mut self, name: &str) -> Parsed<bool> {
        if !self.sees("(") {
            return Ok(false);
        }
        let options = self.parser.parse_utility_options()?;
        let option = options
            .iter()
            .rfind(|option| option.name.value.eq_ignore_ascii_case(name));
        Ok(option.is_some_and(|option| !option.arg.as_ref().is_some_and(session::is_off)))
    }

    fn whole_tables(&mut self) -> Parsed<Vec<Name>> {
        self.list(|reader| {
            reader.eat("ONLY");
            let table = reader.name()?;
            reader.eat("*|()");
            Ok(table)
        })
    }
}
