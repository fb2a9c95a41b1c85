//! MySQL's character sets and collations, and what it needs to change a column's.

use super::Replay;
use super::advice::mysql as advice;
use super::mysql_plan::Plan;
use super::mysql_rules::Fact;
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{Encoding, NewColumn};
use crate::sample::Engine;
use crate::sample::schema::{Column, IndexKind, TableName};

/// No number or time takes more.
const MAX_FIXED_BYTES: u64 = 30;

impl Replay<'_> {
    /// With the name of its character set in front, which MariaDB lets `uca1400` collations leave out.
    pub(super) fn collation_of(&self, table: &TableName, encoding: &Encoding) -> Option<String> {
        let charset = encoding.charset.as_deref().map(modern);
        let Some(collation) = &encoding.collation else {
            let charset = charset?;
            let mut charsets = self.catalog.schema.charsets.iter();
            let found = charsets.find(|(name, _)| modern(name) == charset);
            return Some(found.map_or(charset, |(_, found)| modern(&found.default_collation)));
        };
        if !collation.starts_with("uca") {
            return Some(modern(collation));
        }
        let default = self
            .catalog
            .table(table)
            .default_collation
            .as_deref()
            .map(modern);
        let charset = charset.or(default.map(|default| charset_of(Some(&default)).to_owned()));
        Some(format!(
            "{}_{collation}",
            charset.as_deref().unwrap_or("utf8mb4")
        ))
    }

    /// `None` if the column holds no text, or takes a default that cannot be seen.
    pub(super) fn collation_for(&self, table: &TableName, column: &NewColumn) -> Option<String> {
        if self.is_mariadb() && column.data_type.name == "json" {
            return Some("utf8mb4_bin".to_owned());
        }
        let default = || {
            self.catalog
                .table(table)
                .default_collation
                .as_deref()
                .map(modern)
        };
        let collation = self.collation_of(table, &column.encoding).or_else(default);
        let collation = collation.filter(|_| column.data_type.is_text())?;
        Some(if column.encoding.binary {
            format!("{}_bin", charset_of(Some(&collation)))
        } else {
            collation
        })
    }

    pub(super) fn change_collation(
        &self,
        table: &TableName,
        name: &str,
        data_type: &ColumnType,
        [old, new]: [Option<&str>; 2],
        plan: &mut Plan,
    ) {
        if old == new {
            return;
        }
        plan.note(Fact::RedefinesColumn);
        plan.note(Fact::ChangesCollation);
        let sets = (charset_of(old), charset_of(new));
        let widens = sets == ("utf8mb3", "utf8mb4") && data_type.name != "char";
        let has_members = ["enum", "set"].contains(&data_type.name.as_str());
        let can_be_in_place =
            self.is_mysql_from(8, 0, 14) || self.is_mariadb_from(10, 4) && !has_members;
        let column = self.catalog.table(table).columns.get(name);
        if sets.0 != sets.1 && !widens
            || !can_be_in_place
            || column.is_some_and(|column| column.generated.is_some())
        {
            return plan.copies(advice::TYPE);
        }
        self.in_place(Fact::WidensColumn, plan);
        // MariaDB keeps the indexes of whole columns if their values sort as before.
        let order = |collation: Option<&str>| Some(collation?.split_once('_')?.1.to_owned());
        let indexes = self.catalog.indexes_on(table, name);
        let dropped = (plan.dropped_indexes.iter())
            .filter(|index| index.columns.iter().any(|column| column == name));
        let are_whole = indexes
            .into_iter()
            .chain(dropped)
            .all(|index| !index.prefixed && index.kind != IndexKind::Fulltext);
        if !(self.is_mariadb() && order(old) == order(new) && are_whole) {
            plan.recollated.push(name.to_owned());
        }
    }

    pub(super) fn max_bytes(&self, data_type: &ColumnType, collation: Option<&str>) -> u64 {
        let mut charsets = self.catalog.schema.charsets.iter();
        let per_character = charsets
            .find(|(name, _)| modern(name) == charset_of(collation))
            .map_or(1, |(_, charset)| charset.max_bytes);
        data_type
            .number(0)
            .unwrap_or(0)
            .saturating_mul(per_character)
    }

    /// Near enough to tell whether it fits in a key.
    pub(super) fn key_bytes(&self, column: &Column, prefix: Option<u64>) -> u64 {
        let mut data_type =
            ColumnType::from_text(Engine::MySql, &column.data_type).unwrap_or_default();
        let is_any = |ends: &[&str]| ends.iter().any(|end| data_type.name.ends_with(end));
        match prefix {
            Some(length) => data_type.modifiers = vec![length.to_string()],
            None if is_any(&["text", "blob", "json"]) || data_type.is_spatial() => return u64::MAX,
            None if is_any(&["char", "binary"]) => {}
            None => return MAX_FIXED_BYTES,
        }
        self.max_bytes(
            &data_type,
            column.collation.as_deref().map(modern).as_deref(),
        )
    }

    /// `CONVERT TO CHARACTER SET`.
    pub(super) fn convert(&mut self, table: &TableName, encoding: &Encoding, plan: &mut Plan) {
        let collation = self.collation_of(table, encoding);
        self.in_place(Fact::SetsOption, plan);
        for (name, old) in self.catalog.table(table).columns.clone() {
            if old.collation.is_none() {
                continue;
            }
            let data_type =
                ColumnType::from_text(Engine::MySql, &old.data_type).unwrap_or_default();
            let old_collation = old.collation.as_deref().map(modern);
            // A TEXT grows into a MEDIUMTEXT, to hold as many characters as before.
            let grows = data_type.name.ends_with("text")
                && data_type.name != "longtext"
                && charset_of(old_collation.as_deref()) != charset_of(collation.as_deref());
            if grows {
                plan.copies(advice::ONLINE_TOOL);
            }
            self.change_type(table, &name, &old, &data_type, collation.as_deref(), plan);
            let columns = &mut self.catalog.table_mut(table).columns;
            (columns.entry(name)).and_modify(|column| column.collation.clone_from(&collation));
        }
        self.catalog.table_mut(table).default_collation = collation;
    }
}

/// `utf8` is the old name of `utf8mb3`.
pub fn modern(name: &str) -> String {
    match name
        .strip_prefix("utf8")
        .filter(|rest| !rest.starts_with("mb"))
    {
        Some(rest) => format!("utf8mb3{rest}"),
        None => name.to_owned(),
    }
}

pub fn charset_of(collation: Option<&str>) -> &str {
    collation
        .and_then(|name| name.split('_').next())
        .unwrap_or("binary")
}
