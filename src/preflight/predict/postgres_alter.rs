//! The locks and the work of PostgreSQL's `ALTER TABLE`.

use super::advice::postgres as advice;
use super::{Predicted, Problem, Replay};

use crate::preflight::command::{
    Action, AlterTable, NewCheck, NewForeignKey, NewIndex, PostgresAction,
};
use crate::preflight::forecast::{Role, WorkKind};
use crate::sample::PostgresMode;
use crate::sample::PostgresMode::{
    AccessExclusive, RowShare, ShareRowExclusive, ShareUpdateExclusive,
};
use crate::sample::schema::{IndexKind, Object, Part, TableKind, TableName};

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
        let mut actions = Vec::from_iter(&alter.actions);
        actions.sort_by_key(|action| pass_of(action));
        actions
            .into_iter()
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
                if_not_exists,
            } if (*if_not_exists || self.nesting.branches > 0)
                && self.catalog.table(table).columns.contains_key(&column.name) =>
            {
                self.note(format!("the column {} exists already", column.name));
            }
            Action::AddColumn { column, .. } => self.add_column(table, column)?,
            Action::DropColumn { name, cascade } => {
                let family = self.catalog.family(table).into_iter();
                let columns =
                    family.map(|member| Object::InTable(member, Part::Column, name.clone()));
                self.drop_column(table, name, *cascade);
                if *cascade {
                    self.cascade(columns.collect());
                }
            }
            Action::RenameColumn { from, to } => {
                for member in self.catalog.family(table) {
                    self.catalog.rename_column(&member, from, to);
                }
            }
            Action::AddIndex(index)
                if only && self.catalog.table(table).kind == TableKind::Partitioned =>
            {
                self.catalog.add_index(table, index)
            }
            Action::AddIndex(index) => self.add_key(table, index),
            Action::AddForeignKey(key) => self.add_foreign_key(table, key, key.validated)?,
            Action::AddCheck(check) => self.add_check(table, check),
            Action::DropConstraint { name, cascade } => {
                self.drop_constraint(table, name, *cascade);
                if *cascade {
                    self.cascade(vec![Object::InTable(
                        table.clone(),
                        Part::Constraint,
                        name.clone(),
                    )]);
                }
            }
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
                    .ok_or(Problem::Missing(format!(
                        "there is no index {index} on {table}"
                    )))?;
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
                self.catalog.add_parent(table, &parent);
            }
            PostgresAction::Rewrite => _ = self.work(table, WorkKind::Rewrite, advice::REWRITE),
            PostgresAction::SetLogged(logged) => {
                let found = self.catalog.table_mut(table);
                let was_logged = !std::mem::replace(&mut found.is_unlogged, !logged);
                if was_logged != *logged && found.kind != TableKind::Partitioned {
                    self.work(table, WorkKind::Rewrite, advice::REWRITE);
                }
            }
            PostgresAction::SetExpression(column) => self.set_expression(table, column),
            PostgresAction::EnableTrigger { name, enabled } => {
                // Only later versions pass this on to partitions, so theirs are taken to stay on.
                for member in self.catalog.family(table) {
                    let triggers = self.catalog.table_mut(&member).triggers.iter_mut();
                    for trigger in triggers.filter(|_| *enabled || member == *table) {
                        if name.as_ref().is_none_or(|name| *name == trigger.name) {
                            trigger.enabled = *enabled;
                        }
                    }
                }
            }
            PostgresAction::DropTrigger(name) => self.catalog.remove_trigger(table, name),
            PostgresAction::Catalog { .. } => {}
        }
        Ok(())
    }

    pub(super) fn add_key(&mut self, table: &TableName, index: &NewIndex) {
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

    pub(super) fn add_check(&mut self, table: &TableName, check: &NewCheck) {
        if check.validated {
            self.work(table, WorkKind::Scan, advice::NOT_VALID);
        }
        self.catalog.add_check(table, check);
    }

    pub(super) fn add_foreign_key(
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

    pub(super) fn drop_constraint(&mut self, table: &TableName, name: &str, cascade: bool) {
        if let Some(key) = self.catalog.foreign_key(table, name) {
            self.lock_family(&key.parent, AccessExclusive, Role::ForeignKeyParent);
        }
        let index = self.catalog.index(table, name).filter(|_| cascade);
        let columns = index.map(|index| index.columns.clone()).unwrap_or_default();
        for key in self.catalog.keys_to(table).iter().filter(|key| {
            key.parent_columns
                .iter()
                .all(|column| columns.contains(column))
        }) {
            self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
            self.catalog.remove_constraint(&key.child, &key.name);
        }
        let is_known = self.catalog.foreign_key(table, name).is_some()
            || self.catalog.index(table, name).is_some()
            || (self.catalog.table(table).checks.iter()).any(|check| check.name == name);
        // From 18 on it may be any column's NOT NULL, whose names are not read.
        if !is_known && self.catalog.schema.server.version.major >= 18 {
            (self.catalog.table_mut(table).columns.values_mut())
                .for_each(|column| column.not_null = false);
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
            PostgresAction::EnableTrigger { .. } => (ShareRowExclusive, true),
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

/// The server carries out the actions in passes, whatever their order.
fn pass_of(action: &Action) -> u8 {
    match action {
        Action::DropColumn { .. }
        | Action::DropConstraint { .. }
        | Action::Postgres(PostgresAction::DropNotNull(_)) => 0,
        Action::Postgres(PostgresAction::SetType { .. }) => 1,
        Action::AddColumn { .. } => 2,
        Action::Postgres(PostgresAction::SetNotNull(_)) => 3,
        Action::Postgres(PostgresAction::Validate(_)) => 5,
        _ => 4,
    }
}
