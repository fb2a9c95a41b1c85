//! The tables from which a statement picks rows by a condition, and the columns that it pins to values.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, FromTable, Ident, InTarget, ObjectName, Query, SetExpr, Statement,
    TableFactor, TableWithJoins, Visit, Visitor,
};

use super::names::{bare, terms};
use super::reader::{Parsed, Reader};
use crate::preflight::command::Data;

impl Reader<'_> {
    /// What a statement or an expression reads and calls.
    pub fn reads_in(&mut self, node: &impl Visit) -> Parsed<Data> {
        let mut lookups = Lookups {
            reader: self,
            found: Vec::new(),
        };
        _ = node.visit(&mut lookups);
        let lookups = (lookups.found.into_iter())
            .map(|(table, pinned)| Ok((self.lower_name(&table)?, pinned)));
        Ok(Data {
            lookups: lookups.collect::<Parsed<_>>()?,
            reads: self.tables_in(node)?,
            calls: self.calls_in(node),
            ..Data::default()
        })
    }

    /// The column that a term such as `id = 7` or `id IN (1, 2)` holds to given values.
    fn pinned_by(&self, term: &Expr) -> Option<String> {
        let column = match term {
            Expr::BinaryOp {
                left,
                op: BinaryOperator::Eq,
                right,
            } => match (self.is_value(left), self.is_value(right)) {
                (false, true) => left,
                (true, false) => right,
                _ => return None,
            },
            Expr::In {
                expr,
                target: InTarget::List(list),
                negated: false,
                ..
            } if list.iter().all(|item| self.is_value(item)) => expr,
            _ => return None,
        };
        match bare(column) {
            Expr::Identifier(name) => Some(self.member_name(name)),
            Expr::CompoundIdentifier(parts) => parts.last().map(|name| self.member_name(name)),
            _ => None,
        }
    }

    fn is_value(&self, expr: &Expr) -> bool {
        let is_variable = |name: &Ident| {
            name.value.starts_with('@') || self.context.variables.contains(&self.member_name(name))
        };
        match bare(expr) {
            Expr::Value(_) => true,
            Expr::Cast { expr, .. } => self.is_value(expr),
            Expr::Identifier(name) => is_variable(name),
            Expr::CompoundIdentifier(parts) => parts.first().is_some_and(is_variable),
            _ => false,
        }
    }
}

struct Lookups<'a> {
    reader: &'a Reader<'a>,
    found: Vec<(ObjectName, Vec<String>)>,
}

impl Lookups<'_> {
    /// In a join, a bare column could be either table's.
    fn look_up(&mut self, from: &[TableWithJoins], condition: Option<&Expr>) {
        if let ([TableWithJoins { relation, joins }], Some(condition)) = (from, condition)
            && let (TableFactor::Table { name, .. }, []) = (relation, joins.as_slice())
        {
            let terms = terms(condition).into_iter();
            let pinned = terms.filter_map(|term| self.reader.pinned_by(term));
            self.found.push((name.clone(), pinned.collect()));
        }
    }
}

impl Visitor for Lookups<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Update(update) if update.from.is_none() => self.look_up(
                std::slice::from_ref(&update.table),
                update.selection.as_ref(),
            ),
            Statement::Delete(delete) if delete.using.is_none() => {
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) =
                    &delete.from;
                self.look_up(tables, delete.selection.as_ref())
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if let SetExpr::Select(select) = &*query.body {
            self.look_up(&select.from, select.selection.as_ref());
        }
        ControlFlow::Continue(())
    }
}
