//! Names as the server folds them, and those that a piece of the syntax tree mentions.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArguments, Ident, ObjectName, Query, SetExpr, TableFactor, Visit,
    Visitor,
};

use super::reader::{Parsed, Reader};
use crate::preflight::command::Name;
use crate::sample::Engine;

const POSTGRES_NAME_BYTES: usize = 63;

/// Written as calls, yet part of the grammar, so that no catalog lists them.
const SPECIAL_FORMS: [&str; 11] = [
    "array",
    "coalesce",
    "current_time",
    "current_timestamp",
    "greatest",
    "grouping",
    "least",
    "localtime",
    "localtimestamp",
    "nullif",
    "row",
];

impl Reader<'_> {
    /// Reads the name of a column, an index or a constraint.
    pub fn identifier(&mut self) -> Parsed<String> {
        let ident = self.parser.parse_identifier()?;
        Ok(self.member_name(&ident))
    }

    /// MySQL ignores case in the names of columns, indexes and constraints.
    pub fn member_name(&self, ident: &Ident) -> String {
        match self.engine {
            Engine::Postgres => self.object_name(ident),
            _ => self.object_name(ident).to_lowercase(),
        }
    }

    pub fn member_names(&self, idents: &[Ident]) -> Vec<String> {
        idents.iter().map(|ident| self.member_name(ident)).collect()
    }

    /// The last part of a name that may have a schema.
    pub fn unqualified(&self, name: &ObjectName) -> Option<String> {
        Some(self.member_name(name.0.last()?.as_ident()?))
    }

    pub fn object_name(&self, ident: &Ident) -> String {
        let mut name = match ident.quote_style {
            Some(quote) => ident
                .value
                .replace(&format!("{quote}{quote}"), &quote.to_string()),
            None if self.engine == Engine::Postgres => ident.value.to_ascii_lowercase(),
            None => ident.value.clone(),
        };
        if self.engine == Engine::Postgres {
            name.truncate(name.floor_char_boundary(POSTGRES_NAME_BYTES));
        }
        name
    }

    /// Reads the name of a table or another object of a schema.
    pub fn name(&mut self) -> Parsed<Name> {
        let name = self.parser.parse_object_name(false)?;
        self.lower_name(&name)
    }

    /// Also notes the name as one to look up on the server.
    pub fn lower_name(&mut self, name: &ObjectName) -> Parsed<Name> {
        let parts = name.0.iter().rev().filter_map(|part| part.as_ident());
        let mut parts = parts.map(|ident| self.object_name(ident));
        let (Some(name), schema) = (parts.next(), parts.next()) else {
            return self.expected("a name");
        };
        self.context.request.names.insert(name.clone());
        Ok(Name { schema, name })
    }

    pub fn lower_names<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n ObjectName>,
    ) -> Parsed<Vec<Name>> {
        names
            .into_iter()
            .map(|name| self.lower_name(name))
            .collect()
    }

    pub fn tables_in(&mut self, node: &impl Visit) -> Parsed<Vec<Name>> {
        self.lower_names(&Mentions::of(node).tables)
    }

    pub fn columns_in(&self, node: &impl Visit) -> Vec<String> {
        self.member_names(&Mentions::of(node).columns)
    }

    pub fn calls_in(&mut self, node: &impl Visit) -> Vec<String> {
        let functions = Mentions::of(node).functions;
        let calls = functions.iter().filter_map(|name| self.unqualified(name));
        let calls: Vec<_> = calls
            .filter(|call| !SPECIAL_FORMS.contains(&call.as_str()))
            .collect();
        self.context.request.names.extend(calls.iter().cloned());
        calls
    }
}

#[derive(Default)]
struct Mentions {
    tables: Vec<ObjectName>,
    columns: Vec<Ident>,
    functions: Vec<ObjectName>,
}

impl Mentions {
    fn of(node: &impl Visit) -> Self {
        let mut mentions = Self::default();
        _ = node.visit(&mut mentions);
        mentions
    }
}

impl Visitor for Mentions {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if let SetExpr::Table(table) = &*query.body {
            let parts = table.schema_name.iter().chain(&table.table_name);
            self.tables.push(Vec::from_iter(parts.cloned()).into());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        match factor {
            TableFactor::Table {
                name, args: None, ..
            } => self.tables.push(name.clone()),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
                self.functions.push(name.clone())
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(name) => self.columns.push(name.clone()),
            Expr::CompoundIdentifier(parts) => self.columns.extend(parts.last().cloned()),
            Expr::Function(call) if !matches!(call.args, FunctionArguments::None) => {
                self.functions.push(call.name.clone())
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// An expression without the parentheses around it.
pub fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// The parts of a condition that `AND` joins.
pub fn terms(condition: &Expr) -> Vec<&Expr> {
    let (mut terms, mut pending) = (Vec::new(), vec![condition]);
    while let Some(term) = pending.pop() {
        match bare(term) {
            Expr::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } => pending.extend([&**left, &**right]),
            other => terms.push(other),
        }
    }
    terms
}
