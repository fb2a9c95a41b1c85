//! The indexes that an `ALTER TABLE` builds or drops on MySQL, whether it says so or not.

use super::Replay;
use super::advice::mysql as advice;
use super::mysql_plan::{Method, Plan};
use super::mysql_rules::Fact;
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::NewIndex;
use crate::sample::Engine;
use crate::sample::schema::{Column, Index, IndexKind, TableName};

/// The longest key that InnoDB keeps as it is.
const MAX_KEY_BYTES: u64 = 3072;

impl Replay<'_> {
    pub(super) fn mysql_add_index(&mut self, table: &TableName, new: &NewIndex, plan: &mut Plan) {
        self.catalog.add_index(table, new);
        let Some(mut index) = self.catalog.table_mut(table).indexes.pop() else {
            return;
        };
        if self.is_mariadb() && index.kind == IndexKind::Unique {
            index.computed = new.hashed || self.is_too_long(table, &index, &new.prefixes);
        }
        // MySQL makes a spatial index of a plain one on such a column.
        let columns = &self.catalog.table(table).columns;
        let mut types = index
            .columns
            .iter()
            .filter_map(|name| ColumnType::from_text(Engine::MySql, &columns.get(name)?.data_type));
        if !self.is_mariadb() && !index.computed && types.any(|data_type| data_type.is_spatial()) {
            index.kind = IndexKind::Spatial;
        }
        if index.kind == IndexKind::Primary {
            for name in &index.columns {
                let column = self.catalog.table_mut(table).columns.get_mut(name);
                let was_not_null =
                    column.is_none_or(|column| std::mem::replace(&mut column.not_null, true));
                if !was_not_null {
                    self.forbid_nulls(plan);
                }
            }
        }
        self.build_index(table, &index, plan);
        self.catalog.table_mut(table).indexes.push(index);
    }

    /// MariaDB keeps a hash of what is too long for a unique key, in a hidden virtual column.
    fn is_too_long(&self, table: &TableName, index: &Index, prefixes: &[(String, u64)]) -> bool {
        let bytes = index.columns.iter().filter_map(|name| {
            let prefix = prefixes.iter().find(|(column, _)| column == name);
            let column = self.catalog.table(table).columns.get(name)?;
            Some(self.key_bytes(column, prefix.map(|(_, length)| *length)))
        });
        bytes.fold(0, u64::saturating_add) > MAX_KEY_BYTES
    }

    pub(super) fn build_index(&self, table: &TableName, index: &Index, plan: &mut Plan) {
        plan.needs(Method::BuildIndex);
        // A key that stood in for the primary one is rebuilt as that.
        if index.kind == IndexKind::Primary {
            plan.note(Fact::AddsPrimaryKey);
        }
        plan.note(match index.kind {
            IndexKind::Plain => Fact::AddsIndex,
            IndexKind::Unique | IndexKind::Primary => Fact::AddsUnique,
            IndexKind::Fulltext => Fact::AddsFulltext,
            IndexKind::Spatial => Fact::AddsSpatial,
        });
        let columns = &self.catalog.table(table).columns;
        let is_new_virtual = |name: &String| {
            plan.order.is_new(name) && columns.get(name).is_some_and(Column::is_virtual)
        };
        if index.computed || index.columns.iter().any(is_new_virtual) {
            plan.note(Fact::IndexesNewVirtual);
        }
    }

    pub(super) fn drop_index(&mut self, table: &TableName, name: &str, plan: &mut Plan) {
        plan.needs(Method::Metadata);
        plan.note(Fact::DropsIndex);
        let index = self.catalog.index(table, name);
        if index.is_some_and(|index| matches!(index.kind, IndexKind::Unique | IndexKind::Primary)) {
            plan.note(Fact::DropsUnique);
        }
        plan.dropped_indexes.extend(index.cloned());
        plan.kept_indexes.remove(name);
        self.catalog.remove_index(table, name);
    }

    /// What the changes to columns mean for the indexes that the table ends up with.
    pub(super) fn redo_indexes(&self, table: &TableName, keeps_longer_keys: bool, plan: &mut Plan) {
        let can_be_rebuilt = |index: &Index| {
            self.is_mariadb_from(10, 11)
                && matches!(index.kind, IndexKind::Plain | IndexKind::Unique)
                && !index.prefixed
        };
        // The server looks at the indexes that the column had, too.
        let mut dropped = plan
            .dropped_indexes
            .iter()
            .filter(|index| !can_be_rebuilt(index));
        if dropped.any(|index| {
            index
                .columns
                .iter()
                .any(|name| plan.recollated.contains(name))
        }) {
            plan.copies(advice::TYPE);
        }
        for index in &self.catalog.table(table).indexes {
            let has_any =
                |columns: &[String]| columns.iter().any(|name| index.columns.contains(name));
            let is_kept = keeps_longer_keys
                && (index.kind != IndexKind::Primary || self.is_mysql_from(8, 0, 0));
            if self.is_mariadb()
                && index.kind == IndexKind::Unique
                && !index.prefixed
                && has_any(&plan.lengthened)
                && self.is_too_long(table, index, &[])
            {
                plan.copies(advice::ONLINE_TOOL);
            }
            if has_any(&plan.redefined) {
                plan.note(Fact::RedefinesGenerated);
            }
            if has_any(&plan.recollated) {
                if can_be_rebuilt(index) {
                    self.build_index(table, index, plan);
                } else {
                    plan.copies(advice::TYPE);
                }
            } else if has_any(&plan.lengthened) && !is_kept && !self.is_mariadb() {
                self.build_index(table, index, plan);
            }
        }
    }
}
