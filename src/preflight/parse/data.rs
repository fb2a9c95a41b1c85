//! Queries and data statements: the tables that they read and write.

use sqlparser::ast::{
    FromTable, Query, SetExpr, Statement, TableFactor, TableObject, TableWithJoins,
};
use sqlparser::tokenizer::Token;

use super::reader::{Parsed, Reader, is_word, refuse};
use super::session;
use crate::preflight::command::{Command, Data, Name, Rows, Write};
use crate::sample::Engine;
use crate::sample::schema::Event;

const ANY_EVENT: &[Event] = &[Event::Insert, Event::Update, Event::Delete];

impl Reader<'_> {
    pub fn data_statement(&mut self, statement: &Statement) -> Parsed<Vec<Command>> {
        let mut data = self.reads_in(statement)?;
        if self.engine == Engine::Postgres && data.calls.iter().any(|call| call == "set_config") {
            return session::postgres_set_config(statement);
        }
        self.add_writes(statement, &mut data)?;
        self.context.request.triggers |= !data.writes.is_empty();
        Ok(vec![Command::Data(data)])
    }

    /// `sqlparser` knows neither the modifiers of MySQL's `UPDATE` nor commas between its tables.
    pub fn mysql_update(&mut self) -> Parsed<Statement> {
        let mut tokens = vec![self.parser.next_token()];
        self.eat("[LOW_PRIORITY] [IGNORE]");
        let (mut depth, mut among_tables) = (0_usize, true);
        while !self.at_end() {
            let mut next = self.parser.next_token();
            match next.token {
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                Token::Comma if among_tables && depth == 0 => {
                    next.token = Token::make_keyword("JOIN")
                }
                _ => among_tables &= !is_word(&next.token, "SET"),
            }
            tokens.push(next);
        }
        let mut rewritten = self.nested(tokens);
        let statement = rewritten.parser.parse_statement()?;
        rewritten.end().map(|()| statement)
    }

    /// The tables that the query of a view or of `CREATE TABLE ... AS` reads.
    pub fn query(&mut self, query: &Query) -> Parsed<Vec<Name>> {
        let mut data = Data::default();
        self.add_query_writes(query, &mut data)?;
        if !data.writes.is_empty() {
            return refuse("its query changes data");
        }
        self.tables_in(query)
    }

    fn add_writes(&mut self, statement: &Statement, data: &mut Data) -> Parsed<()> {
        match statement {
            Statement::Query(query) => return self.add_query_writes(query, data),
            Statement::Insert(insert) => {
                let TableObject::TableName(name) = &insert.table else {
                    return refuse("it inserts into something other than a table");
                };
                let source = insert.source.as_ref();
                let is_listed =
                    source.is_none_or(|query| matches!(*query.body, SetExpr::Values(_)));
                data.writes.push(Write {
                    table: self.lower_name(name)?,
                    events: &ANY_EVENT[..1 + usize::from(insert.on.is_some())],
                    rows: if is_listed {
                        Rows::Listed
                    } else {
                        Rows::Loaded
                    },
                });
                if let Some(source) = source {
                    self.add_query_writes(source, data)?;
                }
            }
            Statement::Update(update) => self.add_joined(&update.table, &[Event::Update], data)?,
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) =
                    &delete.from;
                for table in tables {
                    self.add_joined(table, &[Event::Delete], data)?;
                }
            }
            Statement::Merge(merge) => self.add_factor(&merge.table, ANY_EVENT, data)?,
            _ => return refuse("it is no data statement that preflight knows"),
        }
        Ok(())
    }

    fn add_query_writes(&mut self, query: &Query, data: &mut Data) -> Parsed<()> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.add_query_writes(&cte.query, data)?;
        }
        match &*query.body {
            SetExpr::Insert(inner)
            | SetExpr::Update(inner)
            | SetExpr::Delete(inner)
            | SetExpr::Merge(inner) => self.add_writes(inner, data),
            SetExpr::Query(inner) => self.add_query_writes(inner, data),
            SetExpr::Select(select) if select.into.is_some() && self.engine == Engine::Postgres => {
                refuse("SELECT INTO is not followed; write CREATE TABLE ... AS")
            }
            _ => Ok(()),
        }
    }

    /// MySQL can write to any table of a join, so each counts as written.
    fn add_joined(
        &mut self,
        tables: &TableWithJoins,
        events: &'static [Event],
        data: &mut Data,
    ) -> Parsed<()> {
        self.add_factor(&tables.relation, events, data)?;
        tables
            .joins
            .iter()
            .try_for_each(|join| self.add_factor(&join.relation, events, data))
    }

    fn add_factor(
        &mut self,
        factor: &TableFactor,
        events: &'static [Event],
        data: &mut Data,
    ) -> Parsed<()> {
        match factor {
            TableFactor::Table { name, .. } => data.writes.push(Write {
                table: self.lower_name(name)?,
                events,
                rows: Rows::Found,
            }),
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.add_joined(table_with_joins, events, data)?,
            _ => {}
        }
        Ok(())
    }
}
