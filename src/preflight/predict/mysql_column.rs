//! What MySQL needs to change a column, which depends on what the column is now.

use super::Replay;
use super::advice::mysql as advice;
use super::mysql_alter::{Method, Plan};
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{Encoding, Generated, NewColumn};
use crate::sample::Engine;
use crate::sample::schema::{Column, IndexKind, TableName};

/// Up to this many bytes a `VARCHAR` has a one-byte length.
const SHORT_VARCHAR_BYTES: u64 = 255;
/// Up to this many, MariaDB can read a value as having either kind of length.
const AMBIGUOUS_VARCHAR_BYTES: u64 = 127;

impl Replay<'_> {
    pub(super) fn collation_of(&self, encoding: &Encoding) -> Option<String> {
        let by_charset = || {
            let charset = modern(encoding.charset.as_ref()?);
            let mut charsets = self.catalog.schema.charsets.iter();
            Some(
                charsets
                    .find(|(name, _)| modern(name) == charset)
                    .map_or(charset, |(_, found)| found.default_collation.clone()),
            )
        };
        encoding
            .collation
            .clone()
            .or_else(by_charset)
            .map(|name| modern(&name))
    }

    fn hidden_fact(&mut self, table: &TableName, guess: &str) {
        self.guess(format!(
            "{guess}; {} would settle it",
            self.settling_grant(table)
        ));
    }

    pub(super) fn modify_column(
        &mut self,
        table: &TableName,
        from: &str,
        new: &NewColumn,
        plan: &mut Plan,
    ) {
        let mut collation = self.collation_of(&new.encoding).or(self
            .catalog
            .table(table)
            .default_collation
            .clone());
        match self.catalog.table(table).columns.get(from).cloned() {
            Some(old) => {
                if collation.is_none() && old.collation.is_some() {
                    self.hidden_fact(table, &format!("{from} has its table's default collation"));
                    collation.clone_from(&old.collation);
                }
                if new.encoding.binary {
                    collation = Some(format!("{}_bin", charset_of(collation.as_deref())));
                }
                self.change_type(
                    table,
                    from,
                    &old,
                    &new.data_type,
                    collation.as_deref(),
                    plan,
                );
                self.change_attributes(table, from, &old, new, plan);
            }
            None => {
                plan.may_need(Method::Copy);
                self.hidden_fact(
                    table,
                    &format!("the type of {from}, which cannot be seen, changes"),
                );
            }
        }
        if new.placed {
            plan.reshapes_rows = true;
            plan.needs(if self.is_mariadb_from(10, 4) {
                Method::Instant
            } else {
                Method::Rebuild
            });
        }
        if from != new.name {
            self.mysql_rename_column(table, from, &new.name, plan);
        }
        self.catalog.set_column(table, new, collation);
    }

    fn change_attributes(
        &mut self,
        table: &TableName,
        name: &str,
        old: &Column,
        new: &NewColumn,
        plan: &mut Plan,
    ) {
        let in_primary_key = self
            .catalog
            .indexes_on(table, name)
            .iter()
            .any(|index| index.kind == IndexKind::Primary);
        let not_null = new.not_null || in_primary_key;
        if not_null && !old.not_null && !self.strict_mode() && !self.is_mariadb() {
            plan.copies(advice::STRICT);
        } else if not_null != old.not_null {
            plan.needs(Method::Rebuild);
        }
        let counts = new.generated == Some(Generated::Counter);
        match old.auto_increment {
            Some(counted) if counted != counts && (counts || !self.is_mariadb()) => {
                plan.copies(advice::ONLINE_TOOL)
            }
            None if in_primary_key && new.data_type.name.ends_with("int") => {
                self.hidden_fact(
                    table,
                    &format!("{name} neither gains nor loses AUTO_INCREMENT"),
                );
            }
            None if counts => {
                plan.may_need(Method::Copy);
                self.hidden_fact(table, &format!("{name} gains AUTO_INCREMENT"));
            }
            _ => {}
        }
        if new.generated == Some(Generated::Stored) {
            plan.may_need(Method::Copy);
            self.guess(format!("the expression of {name} changes"));
        }
    }

    fn change_type(
        &mut self,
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
        if old.type_is_partial && (from.name == to.name || has_members(&from) && has_members(to)) {
            plan.may_need(Method::Copy);
            return self.hidden_fact(
                table,
                &format!("the type of {name} changes, since InnoDB does not show all of it"),
            );
        }
        if old.is_virtual {
            plan.may_need(Method::Copy);
            return self.guess(format!(
                "the change to the virtual column {name} needs a copy"
            ));
        }
        // MariaDB's JSON is a LONGTEXT with a check.
        if self.is_mariadb() && to.name == "json" && from.name == "longtext" {
            return plan.may_need(Method::Copy);
        }
        let old_collation = old.collation.as_deref().map(modern);
        let new_collation = collation.map(modern).filter(|_| old_collation.is_some());
        if old_collation != new_collation {
            let (old_set, new_set) = (
                charset_of(old_collation.as_deref()),
                charset_of(new_collation.as_deref()),
            );
            let widens = (old_set, new_set) == ("utf8mb3", "utf8mb4") && from.name != "char";
            let unindexed = self.catalog.indexes_on(table, name).is_empty();
            let in_primary_key = self
                .catalog
                .indexes_on(table, name)
                .iter()
                .any(|index| index.kind == IndexKind::Primary);
            if old_set != new_set && !widens {
                plan.copies(advice::TYPE);
            } else if unindexed && (self.is_mysql_from(8, 0, 14) || self.is_mariadb_from(10, 4)) {
                plan.needs(self.metadata_change());
            } else if self.is_mariadb_from(10, 11) && !in_primary_key {
                plan.needs(Method::BuildIndex);
            } else {
                plan.copies(advice::TYPE);
            }
        }
        match to.name.as_str() {
            _ if from.name != to.name || from.unsigned != to.unsigned => plan.copies(advice::TYPE),
            "varchar" | "varbinary" => {
                let old_bytes = self.max_bytes(&from, old_collation.as_deref());
                let new_bytes = self.max_bytes(to, new_collation.as_deref());
                let same_prefix =
                    (old_bytes <= SHORT_VARCHAR_BYTES) == (new_bytes <= SHORT_VARCHAR_BYTES);
                let either_prefix =
                    self.is_mariadb_from(10, 4) && old_bytes <= AMBIGUOUS_VARCHAR_BYTES;
                if to.number(0) < from.number(0) || !same_prefix && !either_prefix {
                    plan.copies(advice::TYPE);
                } else if new_bytes != old_bytes {
                    plan.needs(self.metadata_change());
                }
            }
            _ if from == *to => {}
            _ if has_members(to)
                && to.modifiers.starts_with(&from.modifiers)
                && member_bytes(&from) == member_bytes(to) => {}
            _ => plan.copies(advice::TYPE),
        }
    }

    fn max_bytes(&self, data_type: &ColumnType, collation: Option<&str>) -> u64 {
        let mut charsets = self.catalog.schema.charsets.iter();
        let per_character = charsets
            .find(|(name, _)| modern(name) == charset_of(collation))
            .map_or(1, |(_, charset)| charset.max_bytes);
        data_type
            .number(0)
            .unwrap_or(0)
            .saturating_mul(per_character)
    }

    /// `CONVERT TO CHARACTER SET`.
    pub(super) fn convert(&mut self, table: &TableName, encoding: &Encoding, plan: &mut Plan) {
        let collation = self.collation_of(encoding);
        plan.needs(self.metadata_change());
        let found = self.catalog.table_mut(table);
        if found.columns.is_empty() {
            plan.may_need(Method::Copy);
        }
        for old in found
            .columns
            .values_mut()
            .filter_map(|column| column.collation.as_mut())
        {
            let new = collation.clone().unwrap_or_default();
            if modern(old) != new {
                // Some changes of collation are made in place, on terms that differ from release to release.
                let compatible =
                    charset_of(Some(&modern(old))).starts_with("utf8") && new.starts_with("utf8");
                if compatible {
                    plan.may_copy(advice::ONLINE_TOOL)
                } else {
                    plan.copies(advice::ONLINE_TOOL)
                }
            }
            *old = new;
        }
        found.default_collation = collation;
    }
}

/// `utf8` is the old name of `utf8mb3`.
fn modern(name: &str) -> String {
    match name
        .strip_prefix("utf8")
        .filter(|rest| !rest.starts_with("mb"))
    {
        Some(rest) => format!("utf8mb3{rest}"),
        None => name.to_owned(),
    }
}

fn charset_of(collation: Option<&str>) -> &str {
    collation
        .and_then(|name| name.split('_').next())
        .unwrap_or("binary")
}

/// What a value of an `ENUM` or a `SET` takes to store.
fn member_bytes(data_type: &ColumnType) -> usize {
    match (data_type.name.as_str(), data_type.modifiers.len()) {
        ("enum", members) => 1 + usize::from(members > 255),
        (_, 33..) => 8,
        (_, members) => members.div_ceil(8),
    }
}
