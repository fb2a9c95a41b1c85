//! The locks and the work of PostgreSQL's `ALTER TABLE`.

use super::advice::postgres as advice;
use super::{Predicted, Replay};
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{
    Action, AlterTable, Generated, NewCheck, NewColumn, NewForeignKey, NewIndex, PostgresAction,
};
use crate::preflight::forecast::{Role, WorkKind};
use crate::sample::PostgresMode::{
    AccessExclusive, RowShare, ShareRowExclusive, ShareUpdateExclusive,
};
use crate::sample::schema::{IndexKind, TableKind, TableName};
use crate::sample::{Engine, PostgresMode};

impl Replay<'_> {
    pub(super) fn postgres_alter(&mut self, alter: &AlterTable) -> Predicted {
        let Some(table) = self.existing_or_skipped(&alter.table, alter.if_exists)? else {
            return Ok(());
        };
        // The server takes the strongest of the actions' locks once, before any of them.
        let (mode, recurses) = alter
            .actions
            .iter()
            .map(lock_of)
            .fold((ShareUpdateExclusive, false), |all, one| {
                (all.0.max(one.0), all.1 || one.1)
            });
        if recurses && !alter.only {
            self.lock_family(&table, mode, Role::Target);
        } else {
            self.lock_one(&table, mode, Role::Target);
        }
        alter
            .actions
            .iter()
            .try_for_each(|action| self.postgres_action(&table, action, alter.only))
    }

    /// Everything but the lock on `table` itself.
    pub(super) fn postgres_action(
        &mut self,
        table: &TableName,
        action: &Action,
        only: bool,
    ) -> Predicted {
        match action {
            Action::AddColumn {
                column,
                if_not_exists: true,
            } if self.catalog.table(table).columns.contains_key(&column.name) => {
                self.note(format!("the column {} exists already", column.name));
            }
            Action::AddColumn { column, .. } => self.add_column(table, column)?,
            Action::DropColumn { name, cascade } => {
                self.lock_keys_on(table, name, *cascade);
                self.catalog.remove_column(table, name);
                self.catalog
                    .table_mut(table)
                    .indexes
                    .retain(|index| !index.columns.contains(name));
            }
            Action::RenameColumn { from, to } => self.catalog.rename_column(table, from, to),
            Action::AddIndex(index)
                if only && self.catalog.table(table).kind == TableKind::Partitioned =>
            {
                self.catalog.add_index(table, index)
            }
            Action::AddIndex(index) => self.add_key(table, index),
            Action::AddForeignKey(key) => self.add_foreign_key(table, key, key.validated)?,
            Action::AddCheck(check) => self.add_check(table, check),
            Action::DropConstraint { name, cascade } => self.drop_constraint(table, name, *cascade),
            Action::RenameConstraint { from, to } => {
                self.catalog.rename_constraint(table, from, to)
            }
            Action::RenameTable { schema, name } => {
                let to = TableName::new(
                    schema.as_ref().unwrap_or(&table.schema),
                    name.as_ref().unwrap_or(&table.name),
                );
                self.catalog.rename(table, &to);
            }
            Action::Postgres(action) => self.own_action(table, action)?,
            Action::SetDefault | Action::Mysql(_) => {}
        }
        Ok(())
    }

    fn own_action(&mut self, table: &TableName, action: &PostgresAction) -> Predicted {
        match action {
            PostgresAction::SetType {
                column,
                to,
                collation,
                computed,
            } => self.set_type(table, column, to, collation.as_ref(), *computed)?,
            PostgresAction::SetNotNull(column) => self.set_not_null(table, column),
            PostgresAction::DropNotNull(column) => {
                self.catalog
                    .table_mut(table)
                    .columns
                    .entry(column.clone())
                    .and_modify(|column| column.not_null = false);
            }
            PostgresAction::AdoptIndex { index, primary } => {
                let index = self
                    .catalog
                    .index(table, index)
                    .ok_or(format!("there is no index {index} on {table}"))?;
                index
                    .columns
                    .clone()
                    .iter()
                    .filter(|_| *primary)
                    .for_each(|column| self.set_not_null(table, column));
            }
            PostgresAction::Validate(name) => self.validate(table, name),
            PostgresAction::Attach(partition) => {
                let partition = self.existing(partition)?;
                self.lock_family(&partition, AccessExclusive, Role::Partition);
                self.scan_for_bounds(&partition, advice::ATTACH);
                self.join_partitions(table, &partition);
            }
            PostgresAction::Detach {
                partition,
                concurrently,
            } => {
                let partition = self.existing(partition)?;
                self.detach(table, &partition, *concurrently);
            }
            PostgresAction::Inherit(parent) => {
                let parent = self.existing(parent)?;
                self.lock_one(&parent, ShareUpdateExclusive, Role::PartitionParent);
                self.catalog.table_mut(table).parents.push(parent);
            }
            PostgresAction::Rewrite => _ = self.work(table, WorkKind::Rewrite, advice::REWRITE),
            PostgresAction::Catalog { .. } => {}
        }
        Ok(())
    }

    fn add_column(&mut self, table: &TableName, column: &NewColumn) -> Predicted {
        let live = self.catalog.is_live(table);
        let mut volatile = false;
        for call in column.default.iter().flat_map(|default| &default.calls) {
            let function = self.catalog.schema.functions.get(call).copied();
            volatile |= function.is_none_or(|function| function.volatile);
            if function.is_none() && live {
                self.guess(format!(
                    "{call}(), which the server does not have yet, is volatile"
                ));
            }
        }
        let constrained = self
            .catalog
            .schema
            .constrained_domains
            .contains(&column.data_type.name)
            && !column.data_type.array;
        if volatile
            || constrained
            || matches!(
                column.generated,
                Some(Generated::Counter | Generated::Stored)
            )
        {
            self.work(table, WorkKind::Rewrite, advice::FILLED_COLUMN);
        } else if column.not_null && column.default.is_none() {
            self.work(table, WorkKind::Scan, advice::REQUIRED_COLUMN);
        }
        if column.generated == Some(Generated::Counter) {
            let sequence = TableName::new(
                &table.schema,
                &format!("{}_{}_seq", table.name, column.name),
            );
            if !self.catalog.schema.tables.contains_key(&sequence) {
                self.catalog.create(&sequence, TableKind::Sequence, None);
            }
        }
        self.catalog
            .set_column(table, column, column.encoding.collation.clone());
        column
            .index
            .iter()
            .for_each(|index| self.add_key(table, index));
        column
            .check
            .iter()
            .for_each(|check| self.add_check(table, check));
        // A column without a default holds only NULLs, and the server skips the check.
        let filled = column.default.is_some() || column.generated.is_some();
        column
            .references
            .iter()
            .try_for_each(|key| self.add_foreign_key(table, key, filled))
    }

    fn add_key(&mut self, table: &TableName, index: &NewIndex) {
        // An exclusion constraint cannot adopt an index.
        self.work(
            table,
            WorkKind::BuildIndex,
            if index.kind == IndexKind::Plain {
                advice::REWRITE
            } else {
                advice::KEY
            },
        );
        self.catalog.add_index(table, index);
    }

    fn add_check(&mut self, table: &TableName, check: &NewCheck) {
        if check.validated {
            self.work(table, WorkKind::Scan, advice::NOT_VALID);
        }
        self.catalog.add_check(table, check);
    }

    fn add_foreign_key(
        &mut self,
        table: &TableName,
        key: &NewForeignKey,
        scans: bool,
    ) -> Predicted {
        let parent = self.existing(&key.parent)?;
        self.lock_family(&parent, ShareRowExclusive, Role::ForeignKeyParent);
        if scans {
            self.work(table, WorkKind::Scan, advice::NOT_VALID);
        }
        self.catalog.add_foreign_key(table, &parent, key);
        Ok(())
    }

    /// Dropping a foreign key drops a trigger on its other table. Says whether any key has the column.
    fn lock_keys_on(&mut self, table: &TableName, column: &String, children_too: bool) -> bool {
        let mut any = false;
        for key in self
            .catalog
            .keys_from(table)
            .iter()
            .filter(|key| key.columns.contains(column))
        {
            self.lock_family(&key.parent, AccessExclusive, Role::ForeignKeyParent);
            any = true;
        }
        for key in self
            .catalog
            .keys_to(table)
            .iter()
            .filter(|key| children_too && key.parent_columns.contains(column))
        {
            self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
            any = true;
        }
        any
    }

    fn drop_constraint(&mut self, table: &TableName, name: &str, cascade: bool) {
        if let Some(key) = self.catalog.foreign_key(table, name) {
            self.lock_family(&key.parent, AccessExclusive, Role::ForeignKeyParent);
        }
        let columns = self
            .catalog
            .index(table, name)
            .filter(|_| cascade)
            .map(|index| index.columns.clone())
            .unwrap_or_default();
        for key in self.catalog.keys_to(table).iter().filter(|key| {
            key.parent_columns
                .iter()
                .all(|column| columns.contains(column))
        }) {
            self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
            self.catalog.remove_constraint(&key.child, &key.name);
        }
        self.catalog.remove_constraint(table, name);
        self.catalog.remove_index(table, name);
    }

    fn validate(&mut self, table: &TableName, name: &str) {
        let key = self.catalog.foreign_key(table, name);
        let checked = self
            .catalog
            .table(table)
            .checks
            .iter()
            .any(|check| check.name == name && check.validated);
        if checked || key.as_ref().is_some_and(|key| key.validated) {
            return self.note(format!("{name} is valid already"));
        }
        key.iter()
            .for_each(|key| self.lock_one(&key.parent, RowShare, Role::ForeignKeyParent));
        self.work(table, WorkKind::Scan, "");
        self.catalog.validate(table, name);
    }

    fn set_not_null(&mut self, table: &TableName, column: &String) {
        let found = self.catalog.table_mut(table);
        let proven = found.checks.iter().any(|check| {
            check.validated && check.proves_not_null && check.columns.contains(column)
        });
        let was_not_null = found
            .columns
            .get_mut(column)
            .is_some_and(|column| std::mem::replace(&mut column.not_null, true));
        if !proven && !was_not_null {
            self.work(table, WorkKind::Scan, advice::NOT_NULL);
        }
    }

    fn set_type(
        &mut self,
        table: &TableName,
        name: &String,
        to: &ColumnType,
        collation: Option<&String>,
        computed: bool,
    ) -> Predicted {
        let has_keys = self.lock_keys_on(table, name, true);
        let found = self.catalog.table(table);
        let Some(column) = found.columns.get(name) else {
            // The columns of a table made from a query are not known.
            if self.catalog.is_live(table) && !found.columns.is_empty() {
                return Err(format!("there is no column {name} in {table}"));
            }
            self.work(table, WorkKind::Rewrite, "");
            return Ok(());
        };
        let from = ColumnType::from_text(Engine::Postgres, &column.data_type).unwrap_or_default();
        let changes_zone = from.name != to.name
            && [&from, to]
                .iter()
                .all(|one| one.name.starts_with("timestamp") && !one.array);
        let reorders = changes_zone
            || column.collation.as_ref() != collation.filter(|name| *name != "default");
        let reindexes = self
            .catalog
            .indexes_on(table, name)
            .iter()
            .any(|index| index.computed || reorders || found.kind == TableKind::Partitioned);
        let rechecks = found
            .checks
            .iter()
            .any(|check| check.validated && check.columns.contains(name));
        let keeps_bytes = if changes_zone {
            self.session.settings.utc_time_zone && to.modifiers.is_empty()
        } else {
            keeps_bytes(&from, to)
        };

        if computed || !keeps_bytes {
            if self.work(table, WorkKind::Rewrite, advice::TYPE) && changes_zone && !computed {
                self.guess("the session's time zone is not UTC; after SET timezone = 'UTC' nothing is rewritten");
            }
            if has_keys {
                let keys = self.catalog.keys_to(table);
                keys.iter()
                    .filter(|key| key.parent_columns.contains(name))
                    .for_each(|key| _ = self.work(&key.child, WorkKind::Scan, ""));
            }
        } else if reindexes || rechecks {
            self.work(
                table,
                if reindexes {
                    WorkKind::BuildIndex
                } else {
                    WorkKind::Scan
                },
                advice::DEPENDENTS,
            );
        }
        self.catalog
            .table_mut(table)
            .columns
            .entry(name.clone())
            .and_modify(|column| {
                column.data_type = to.to_sql();
                column.collation = collation.cloned();
            });
        Ok(())
    }

    fn detach(&mut self, table: &TableName, partition: &TableName, concurrently: bool) {
        let since_14 = self.catalog.schema.server.version.major >= 14;
        self.lock_family(
            partition,
            if since_14 {
                AccessExclusive
            } else {
                ShareUpdateExclusive
            },
            Role::Partition,
        );
        let default = self.catalog.default_partition(table);
        let can_be_concurrent = since_14 && default.is_none();
        if concurrently {
            self.needs_own_transaction("CONCURRENTLY");
            if !can_be_concurrent {
                self.refuse("DETACH PARTITION CONCURRENTLY needs PostgreSQL 14, and a table without a default partition");
            }
        } else if can_be_concurrent && self.catalog.is_live(table) {
            self.advise(advice::DETACH);
        }
        default
            .iter()
            .for_each(|default| self.lock_one(default, AccessExclusive, Role::Partition));
        for key in self.catalog.keys_from(table) {
            self.lock_family(&key.parent, ShareRowExclusive, Role::ForeignKeyParent);
        }
        for key in self.catalog.keys_to(table) {
            self.lock_one(&key.child, AccessExclusive, Role::ForeignKeyChild);
            self.work(&key.child, WorkKind::Scan, "");
        }
        self.catalog
            .table_mut(partition)
            .parents
            .retain(|parent| parent != table);
    }
}

/// The lock that an action needs on its table, and whether the table's partitions get it too.
fn lock_of(action: &Action) -> (PostgresMode, bool) {
    match action {
        Action::AddForeignKey(_) => (ShareRowExclusive, true),
        Action::RenameTable { .. } => (AccessExclusive, false),
        Action::Postgres(action) => match action {
            PostgresAction::Catalog { mode, recurses } => (*mode, *recurses),
            PostgresAction::Validate(_) => (ShareUpdateExclusive, true),
            PostgresAction::Attach(_)
            | PostgresAction::Detach {
                concurrently: true, ..
            } => (ShareUpdateExclusive, false),
            PostgresAction::Detach { .. } | PostgresAction::Inherit(_) => (AccessExclusive, false),
            _ => (AccessExclusive, true),
        },
        _ => (AccessExclusive, true),
    }
}

/// Whether the server can tell, without looking, that every stored value is valid as it is in the new type.
fn keeps_bytes(from: &ColumnType, to: &ColumnType) -> bool {
    let unlimited = to.modifiers.is_empty();
    let no_narrower = unlimited
        || from
            .number(0)
            .zip(to.number(0))
            .is_some_and(|(from, to)| from <= to);
    match (from.name.as_str(), to.name.as_str()) {
        _ if from == to => true,
        _ if from.array || to.array => false,
        ("varchar", "varchar") | ("varbit", "varbit") => no_narrower,
        ("varchar" | "xml", "text")
        | ("text" | "xml", "varchar")
        | ("cidr", "inet")
        | ("bit", "varbit") => unlimited,
        ("numeric", "numeric") => unlimited || no_narrower && from.number(1) == to.number(1),
        ("timestamp" | "timestamptz" | "time" | "timetz" | "interval", _)
            if from.name == to.name =>
        {
            no_narrower || to.number(0) == Some(6)
        }
        _ => false,
    }
}
