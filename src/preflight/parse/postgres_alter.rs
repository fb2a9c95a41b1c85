//! The forms of PostgreSQL's `ALTER` that `sqlparser` lacks.

use sqlparser::tokenizer::Token;

use super::reader::{Parsed, Reader};
use super::statement::catalog_change;
use crate::preflight::command::{Action, AlterTable, Command, IndexOperation, PostgresAction};
use crate::sample::PostgresMode::{self, AccessExclusive, ShareRowExclusive, ShareUpdateExclusive};

/// Openings of actions that change the catalog alone: their lock, and whether partitions get it too.
const CATALOG_ACTIONS: [(&str, PostgresMode, bool); 9] = [
    ("CLUSTER ON", ShareUpdateExclusive, false),
    ("SET WITHOUT CLUSTER", ShareUpdateExclusive, false),
    ("SET WITHOUT OIDS", AccessExclusive, false),
    (
        "ALTER [COLUMN] _ SET STATISTICS",
        ShareUpdateExclusive,
        true,
    ),
    ("ALTER [COLUMN] _ SET|RESET ()", ShareUpdateExclusive, false),
    (
        "ALTER [COLUMN] _ SET STORAGE|COMPRESSION|GENERATED|INCREMENT|START|CACHE|MINVALUE|MAXVALUE|CYCLE|NO",
        AccessExclusive,
        true,
    ),
    (
        "ALTER [COLUMN] _ DROP EXPRESSION|IDENTITY",
        AccessExclusive,
        true,
    ),
    // `sqlparser` has this one, but not the `SEQUENCE NAME` that `pg_dump` writes in it.
    ("ALTER [COLUMN] _ ADD GENERATED", AccessExclusive, true),
    ("ALTER [COLUMN] _ RESTART", AccessExclusive, true),
];

const REWRITING_ACTIONS: [&str; 2] = ["SET TABLESPACE _", "SET ACCESS METHOD _"];

impl Reader<'_> {
    pub fn postgres_alter(&mut self) -> Parsed<Option<Command>> {
        if self.eat("ALTER [MATERIALIZED|FOREIGN] TABLE|VIEW") {
            let if_exists = self.eat("IF EXISTS");
            let only = self.eat("ONLY");
            let table = self.name()?;
            self.eat("*");
            Ok(Some(Command::AlterTable(AlterTable {
                table,
                if_exists,
                only,
                actions: self.list(Self::postgres_action)?,
            })))
        } else if self.eat("ALTER INDEX") {
            self.alter_index().map(Some)
        } else if self.eat("ALTER SEQUENCE") {
            self.alter_sequence().map(Some)
        } else {
            Ok(None)
        }
    }

    /// `sqlparser` has only the rename, and that without `IF EXISTS`.
    fn alter_index(&mut self) -> Parsed<Command> {
        let if_exists = self.eat("IF EXISTS");
        let index = self.name()?;
        let operation = if self.eat("RENAME TO") {
            IndexOperation::Rename(self.identifier()?)
        } else if self.eat("ATTACH PARTITION") {
            IndexOperation::Attach(self.name()?)
        } else if self.eat("SET TABLESPACE _") {
            IndexOperation::Rebuild {
                concurrently: false,
            }
        } else {
            self.expect("SET|RESET ()")?;
            IndexOperation::Tune
        };
        Ok(Command::OnIndex {
            index,
            if_exists,
            operation,
        })
    }

    fn alter_sequence(&mut self) -> Parsed<Command> {
        let if_exists = self.eat("IF EXISTS");
        let table = self.name()?;
        if self.sees("RENAME|OWNER|SET") {
            return Ok(Command::AlterTable(AlterTable {
                table,
                if_exists,
                only: true,
                actions: vec![self.postgres_action()?],
            }));
        }
        self.skip_rest()?;
        Ok(catalog_change(table, if_exists, ShareRowExclusive))
    }

    fn postgres_action(&mut self) -> Parsed<Action> {
        let catalog = |mode, recurses| Action::Postgres(PostgresAction::Catalog { mode, recurses });
        if self.eat("ADD") {
            self.addition()
        } else if self.eat("SET SCHEMA") {
            Ok(Action::RenameTable {
                schema: Some(self.identifier()?),
                name: None,
            })
        } else if self.eat("ALTER CONSTRAINT _") {
            self.eat_all(&["[NOT] DEFERRABLE", "INITIALLY DEFERRED|IMMEDIATE"]);
            Ok(catalog(AccessExclusive, true))
        } else if let Some(&(_, mode, recurses)) =
            CATALOG_ACTIONS.iter().find(|(words, ..)| self.eat(words))
        {
            self.skip_until(",")?;
            Ok(catalog(mode, recurses))
        } else if self.eat_any(&REWRITING_ACTIONS) {
            Ok(Action::Postgres(PostgresAction::Rewrite))
        } else if self.sees("ALTER [COLUMN] _ SET EXPRESSION") {
            self.eat("ALTER [COLUMN]");
            let column = self.identifier()?;
            self.expect("SET EXPRESSION AS ()")?;
            Ok(Action::Postgres(PostgresAction::SetExpression(column)))
        } else if self.sees("ALTER [COLUMN] _ [SET] [DATA] TYPE") {
            self.type_with_collation()
        } else {
            self.standard_action()
        }
    }

    fn type_with_collation(&mut self) -> Parsed<Action> {
        let clause = self
            .lift("_|()", "COLLATE _ . _", ",|USING")
            .or_else(|| self.lift("_|()", "COLLATE _", ",|USING"));
        let mut action = self.standard_action()?;
        if let Action::Postgres(PostgresAction::SetType { collation, .. }) = &mut action
            && let Some([.., last]) = clause.as_deref()
            && let Token::Word(name) = &last.token
        {
            *collation = Some(self.member_name(&name.to_ident(last.span)));
        }
        Ok(action)
    }
}
