//! The locks and the work of PostgreSQL's statements, apart from `ALTER TABLE`.

use super::advice::postgres as advice;
use super::{Predicted, Replay};
use crate::preflight::command::{Command, CreateTable, Routine, TableOperation};
use crate::preflight::forecast::{Role, WorkKind};
use crate::sample::PostgresMode::{
    AccessExclusive, Exclusive, ShareRowExclusive, ShareUpdateExclusive,
};
use crate::sample::schema::{Domain, Event, Object, TableKind, TableName};
use crate::sample::{LockMode, PostgresMode};

impl Replay<'_> {
    pub(super) fn postgres(&mut self, command: &Command) -> Predicted {
        match command {
            Command::CreateTable(create) => self.postgres_create(create)?,
            Command::AlterTable(alter) => self.postgres_alter(alter)?,
            Command::CreateIndex {
                table,
                index,
                only,
                concurrently,
                if_not_exists,
            } => {
                let table = self.existing(table)?;
                self.create_index(&table, index, *only, *concurrently, *if_not_exists);
            }
            Command::OnIndex {
                index,
                if_exists,
                operation,
            } => self.on_index(index, *if_exists, operation)?,
            Command::OnTable {
                table,
                if_exists,
                operation,
            } => {
                if let Some(table) = self.existing_or_skipped(table, *if_exists)? {
                    self.postgres_operation(&table, *operation)?;
                }
            }
            Command::Drop {
                tables,
                if_exists,
                cascade,
            } => {
                for name in tables {
                    if let Some(table) = self.existing_or_skipped(name, *if_exists)? {
                        let family = self.catalog.family(&table).into_iter().map(Object::Table);
                        let family = family.collect();
                        self.postgres_drop(&table, *cascade);
                        if *cascade {
                            self.cascade(family);
                        }
                    }
                }
            }
            Command::DropObject(kind, name) => self.drop_object(*kind, name),
            Command::RenameObject { kind, from, to } => self.rename_object(*kind, from, to),
            Command::CreateRoutine {
                name,
                volatile,
                has_arguments,
                body,
            } => {
                let routine = Routine {
                    schema: self
                        .place(name)
                        .map(|place| place.schema)
                        .unwrap_or_default(),
                    has_arguments: *has_arguments,
                    is_from_migration: true,
                    body: body.clone(),
                };
                self.catalog.add_routine(&name.name, routine);
                let is_overloaded = self
                    .catalog
                    .routines
                    .get(&name.name)
                    .is_some_and(|all| all.len() > 1);
                let functions = &mut self.catalog.schema.functions;
                let function = functions.entry(name.name.clone()).or_default();
                function.volatile = *volatile || function.volatile && is_overloaded;
                function.built_in = false;
            }
            Command::MakeVolatile(name) => {
                let functions = &mut self.catalog.schema.functions;
                functions.entry(name.clone()).or_default().volatile = true;
            }
            Command::CreateDomain {
                name,
                domain,
                default_calls,
            } => {
                let volatile_default = default_calls.iter().any(|call| self.is_volatile(call));
                let domain = Domain {
                    volatile_default,
                    ..domain.clone()
                };
                self.catalog.schema.domains.insert(name.clone(), domain);
            }
            Command::CreateTrigger { table, trigger } => {
                let table = self.existing(table)?;
                self.lock_family(&table, ShareRowExclusive, Role::Target);
                self.catalog.remove_trigger(&table, &trigger.name);
                for member in self.catalog.family(&table) {
                    self.catalog
                        .table_mut(&member)
                        .triggers
                        .push(trigger.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn lock_one(&mut self, table: &TableName, mode: PostgresMode, role: Role) {
        self.lock(table, LockMode::Postgres(mode), role);
    }

    pub(super) fn lock_family(&mut self, table: &TableName, mode: PostgresMode, role: Role) {
        self.lock_one(table, mode, role);
        for partition in self.catalog.descendants(table) {
            self.lock_one(&partition, mode, Role::Partition);
        }
    }

    pub(super) fn needs_own_transaction(&mut self, what: &str) {
        if self.session.in_transaction {
            self.refuse(format!("{what} cannot run inside a transaction"));
        }
    }

    fn postgres_create(&mut self, create: &CreateTable) -> Predicted {
        let Some(table) = self.create(create)? else {
            return Ok(());
        };
        for element in &create.elements {
            self.postgres_action(&table, element, true)?;
        }
        for parent in &create.inherits {
            let parent = self.existing(parent)?;
            self.lock_one(&parent, ShareUpdateExclusive, Role::PartitionParent);
            self.catalog.add_parent(&table, &parent);
        }
        if let Some(parent) = &create.partition_of {
            let parent = self.existing(parent)?;
            self.lock_one(&parent, AccessExclusive, Role::PartitionParent);
            if self.catalog.is_live(&parent) {
                self.advise(advice::NEW_PARTITION);
            }
            self.join_partitions(&parent, &table);
        }
        Ok(())
    }

    /// What any new partition costs its parent's default partition and the tables tied to the parent by foreign keys.
    pub(super) fn join_partitions(&mut self, parent: &TableName, partition: &TableName) {
        if let Some(default) = self.catalog.default_partition(parent) {
            self.lock_family(&default, AccessExclusive, Role::Partition);
            self.scan_for_bounds(&default, advice::DEFAULT_PARTITION);
        }
        for key in self.catalog.keys_from(parent) {
            self.lock_family(&key.parent, ShareRowExclusive, Role::ForeignKeyParent);
        }
        for key in self.catalog.keys_to(parent) {
            self.lock_one(&key.child, ShareRowExclusive, Role::ForeignKeyChild);
        }
        self.catalog.add_parent(partition, parent);
    }

    pub(super) fn scan_for_bounds(&mut self, table: &TableName, advice: &str) {
        let checked = self
            .catalog
            .table(table)
            .checks
            .iter()
            .any(|check| check.validated && check.proves_not_null.is_empty());
        if self.work(table, WorkKind::Scan, advice) && checked {
            self.guess(format!("it scans {table}; if a CHECK there settles the bounds it does not, and the rule can be allowed"));
        }
    }

    fn postgres_operation(&mut self, table: &TableName, operation: TableOperation) -> Predicted {
        match operation {
            TableOperation::Lock(mode) => {
                for table in self.catalog.through_views(table) {
                    self.lock(&table, mode, Role::Target);
                    for partition in self.catalog.descendants(&table) {
                        self.lock(&partition, mode, Role::Partition);
                    }
                }
            }
            TableOperation::Catalog(mode) => {
                self.lock(table, mode, Role::Target);
                // A comment stays with the table; a trigger goes to its partitions.
                for partition in self.catalog.descendants(table) {
                    if mode.blocks_writes() {
                        self.lock(&partition, mode, Role::Partition);
                    }
                }
            }
            TableOperation::AddRule => {
                self.lock_family(table, AccessExclusive, Role::Target);
                self.catalog.table_mut(table).has_rules = true;
            }
            TableOperation::Truncate { cascade } => {
                self.lock_family(table, AccessExclusive, Role::Target);
                let mut emptied = vec![(table.clone(), Event::Truncate)];
                let mut next = 0;
                while let Some((parent, event)) = emptied.get(next).filter(|_| cascade).cloned() {
                    next += 1;
                    for key in self.catalog.keys_to(&parent) {
                        if emptied.iter().all(|(table, _)| *table != key.child) {
                            self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
                            emptied.push((key.child, event));
                        }
                    }
                }
                self.fire_triggers(emptied)?;
            }
            TableOperation::Analyze => self.lock_family(table, ShareUpdateExclusive, Role::Target),
            TableOperation::Vacuum => {
                self.needs_own_transaction("VACUUM");
                self.lock_family(table, ShareUpdateExclusive, Role::Target);
                self.work(table, WorkKind::Scan, "");
            }
            TableOperation::Compact => {
                self.lock_family(table, AccessExclusive, Role::Target);
                self.work(table, WorkKind::Rewrite, advice::REWRITE);
            }
            TableOperation::Reindex { concurrently } => {
                let indexes: Vec<_> = self
                    .catalog
                    .table(table)
                    .indexes
                    .iter()
                    .map(|index| index.name.clone())
                    .collect();
                self.reindex(table, &indexes, concurrently);
            }
            TableOperation::Refresh { concurrently } => {
                if concurrently {
                    self.lock_one(table, Exclusive, Role::Unwritten);
                    self.work(table, WorkKind::Scan, "");
                } else {
                    self.lock_one(table, AccessExclusive, Role::Target);
                    self.work(table, WorkKind::Rewrite, advice::REFRESH);
                }
                for source in self.catalog.table(table).sources.clone() {
                    self.scan(&source, true);
                }
                self.evaluate(self.catalog.table(table).calls.clone());
                self.catalog.mark_loaded(table);
            }
        }
        Ok(())
    }

    pub(super) fn postgres_drop(&mut self, table: &TableName, cascade: bool) {
        self.lock_family(table, AccessExclusive, Role::Target);
        for parent in self.catalog.table(table).parents.clone() {
            if self.catalog.table(&parent).kind == TableKind::Partitioned {
                self.lock_one(&parent, AccessExclusive, Role::PartitionParent);
                self.catalog
                    .default_partition(&parent)
                    .iter()
                    .for_each(|default| self.lock_one(default, AccessExclusive, Role::Partition));
            }
        }
        let dropped = self.catalog.family(table);
        for table in &dropped {
            for key in self.catalog.keys_from(table) {
                self.lock_family(&key.parent, AccessExclusive, Role::ForeignKeyParent);
            }
            for key in self.catalog.keys_to(table).iter().filter(|_| cascade) {
                self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
            }
        }
        dropped.iter().for_each(|table| self.catalog.remove(table));
    }
}
