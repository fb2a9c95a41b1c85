//! What MySQL needs to change a column, which depends on what the column is now.

use super::advice::mysql as advice;
use super::mysql_charset::{charset_of, modern};
use super::mysql_plan::{Method, Plan};
use super::mysql_rules::Fact;
use super::{Predicted, Problem, Replay};
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{Generated, NewColumn};
use crate::preflight::expression;
use crate::sample::Engine;
use crate::sample::schema::{Column, IndexKind, RowFormat, TableName};

/// Up to this many bytes a `VARCHAR` has a one-byte length.
const SHORT_VARCHAR_BYTES: u64 = 255;
/// Up to this many, MariaDB can read a value as having either kind of length.
const AMBIGUOUS_VARCHAR_BYTES: u64 = 127;

impl Replay<'_> {
    fn hidden_fact(&self, table: &TableName, guess: &str) -> String {
        format!("{guess}; {} would settle it", self.settling_grant(table))
    }

    pub(super) fn modify_column(
        &mut self,
        table: &TableName,
        from: &str,
        new: &NewColumn,
        plan: &mut Plan,
    ) -> Predicted {
        let mut collation = self.collation_for(table, new);
        let indexes = self.catalog.indexes_on(table, from);
        let in_primary_key = indexes.iter().any(|index| index.kind == IndexKind::Primary);
        plan.note(Fact::RedefinesColumn);
        match self.catalog.table(table).columns.get(from).cloned() {
            Some(old) => {
                if collation.is_none() && old.collation.is_some() && new.data_type.is_text() {
                    self.guess_collation(table, from, &old, plan);
                    collation = old.collation.as_deref().map(modern);
                    if new.encoding.binary {
                        collation = Some(format!("{}_bin", charset_of(collation.as_deref())));
                    }
                }
                self.change_type(
                    table,
                    from,
                    &old,
                    &new.data_type,
                    collation.as_deref(),
                    plan,
                );
                self.change_attributes(table, &old, new, in_primary_key, plan);

                self.change_generation(&old, new, plan);
                if new.has_srid {
                    plan.may_copy(format!("the SRID of {from} changes"));
                }
                if old.auto_increment.is_none() && plan.guesses.is_empty() {
                    let guess = format!("{table} has no stored generated column");
                    plan.guesses.push(self.hidden_fact(table, &guess));
                }
            }
            None if self.nesting.branches > 0
                && self.catalog.is_live(table)
                && !self.catalog.table(table).columns.is_empty() =>
            {
                return Err(Problem::Missing(format!(
                    "there is no column {from} in {table}"
                )));
            }
            None => {
                let guess = format!("the type of {from}, which cannot be seen, changes");
                plan.may_copy(self.hidden_fact(table, &guess));
            }
        }
        plan.order.change(from, &new.name, new.place.as_ref());
        if from != new.name {
            self.mysql_rename_column(table, from, &new.name, plan);
        }
        self.catalog.set_column(table, new, collation).not_null |= in_primary_key;
        Ok(())
    }

    /// The column takes the table's default, which cannot be seen. Its neighbours hint at that.
    fn guess_collation(&self, table: &TableName, name: &str, old: &Column, plan: &mut Plan) {
        let mut columns = self.catalog.table(table).columns.values();
        if columns.any(|other| {
            other.collation.is_some() && !other.type_is_partial && other.collation != old.collation
        }) {
            let guess = format!("the collation of {name} changes, since the table has several");
            plan.may_copy(self.hidden_fact(table, &guess));
        } else {
            let guess = format!("{name} has its table's default collation");
            plan.guesses.push(self.hidden_fact(table, &guess));
        }
    }

    pub(super) fn forbid_nulls(&self, plan: &mut Plan) {
        plan.note(Fact::ForbidsNulls);
        if self.strict_mode() || self.is_mariadb() {
            plan.needs(Method::Rebuild);
        } else {
            plan.copies(advice::STRICT);
        }
    }

    fn change_attributes(
        &self,
        table: &TableName,
        old: &Column,
        new: &NewColumn,
        in_primary_key: bool,
        plan: &mut Plan,
    ) {
        let name = &new.name;
        match (old.not_null, new.not_null || in_primary_key) {
            // A NULL would become the time of day.
            (false, true) if new.data_type.name == "timestamp" && self.is_mariadb() => {
                plan.copies(advice::ONLINE_TOOL)
            }
            (false, true) => self.forbid_nulls(plan),
            (true, false) => plan.needs(Method::Rebuild),
            _ => {}
        }
        let counts = new.generated == Some(Generated::Counter);
        match old.auto_increment {
            Some(counted) if counted != counts && (counts || !self.is_mariadb()) => {
                plan.copies(advice::ONLINE_TOOL)
            }
            None if in_primary_key && new.data_type.name.ends_with("int") => {
                let guess = format!("{name} neither gains nor loses AUTO_INCREMENT");
                plan.guesses.push(self.hidden_fact(table, &guess));
            }
            None if counts => {
                plan.may_copy(self.hidden_fact(table, &format!("{name} gains AUTO_INCREMENT")))
            }
            _ => {}
        }
    }

    fn change_generation(&self, old: &Column, new: &NewColumn, plan: &mut Plan) {
        match new.generated {
            Some(Generated::Stored) => plan.note(Fact::RedefinesGenerated),
            Some(Generated::Virtual) => plan.redefined.push(new.name.clone()),
            _ => {}
        }
        let old_expression = old.generated.as_ref().map(|how| how.expression.as_ref());
        match (old_expression, &new.expression) {
            (None, None) => {}
            (Some(Some(old)), Some(new)) if expression::are_same(old, new) => {}
            (Some(_), Some(_)) if self.is_mariadb() && old.is_virtual() => {}
            (_, Some(_)) => plan.may_copy(format!("the expression of {} changes", new.name)),
            (Some(_), None) => plan.copies(advice::TYPE),
        }
    }

    pub(super) fn change_type(
        &self,
        table: &TableName,
        name: &str,
        old: &Column,
        to: &ColumnType,
        collation: Option<&str>,
        plan: &mut Plan,
    ) {
        let from = ColumnType::from_text(Engine::MySql, &old.data_type).unwrap_or_default();
        let has_members =
            |data_type: &ColumnType| ["enum", "set"].contains(&data_type.name.as_str());
        // MariaDB's JSON is a LONGTEXT with a check.
        let may_be_json = from.name == "longtext" && to.name == "json";
        if old.type_is_partial
            && (from.name == to.name || may_be_json || has_members(&from) && has_members(to))
        {
            let guess = format!("the type of {name} changes, since InnoDB does not show all of it");
            return plan.may_copy(self.hidden_fact(table, &guess));
        }
        let old_collation = old.collation.as_deref().map(modern);
        let (old_collation, new_collation) = (
            old_collation.as_deref(),
            collation.filter(|_| old.collation.is_some()),
        );
        self.change_collation(table, name, &from, [old_collation, new_collation], plan);
        match to.name.as_str() {
            _ if from.name != to.name || from.unsigned != to.unsigned => plan.copies(advice::TYPE),
            "varchar" | "varbinary" => {
                let old_bytes = self.max_bytes(&from, old_collation);
                let new_bytes = self.max_bytes(to, new_collation);
                let same_prefix =
                    (old_bytes <= SHORT_VARCHAR_BYTES) == (new_bytes <= SHORT_VARCHAR_BYTES);
                let either_prefix = self.is_mariadb_from(10, 4)
                    && (old_bytes <= AMBIGUOUS_VARCHAR_BYTES
                        || self.catalog.table(table).row_format == RowFormat::Redundant);
                if to.number(0) < from.number(0)
                    || old.generated.is_some() && new_bytes != old_bytes
                    || !same_prefix && !either_prefix
                {
                    plan.copies(advice::TYPE);
                } else if new_bytes != old_bytes {
                    self.in_place(Fact::WidensColumn, plan);
                    plan.lengthened.push(name.to_owned());
                }
            }
            _ if from == *to => {}
            _ if has_members(to)
                && to.modifiers.starts_with(&from.modifiers)
                && member_bytes(&from) == member_bytes(to) => {}
            _ => plan.copies(advice::TYPE),
        }
    }
}

/// What a value of an `ENUM` or a `SET` takes to store.
fn member_bytes(data_type: &ColumnType) -> usize {
    match (data_type.name.as_str(), data_type.modifiers.len()) {
        ("enum", members) => 1 + usize::from(members > 255),
        (_, 33..) => 8,
        (_, members) => members.div_ceil(8),
    }
}
