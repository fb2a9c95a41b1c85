//! The locks and the work of PostgreSQL's statements, apart from `ALTER TABLE`.

use super::advice::postgres as advice;
use super::{Predicted, Replay};
use crate::preflight::command::{
    Command, CreateTable, IndexOperation, Name, NewIndex, TableOperation,
};
use crate::preflight::forecast::{Lock, Origin, Role, Span, WorkKind};
use crate::sample::PostgresMode::{
    AccessExclusive, AccessShare, Exclusive, Share, ShareRowExclusive, ShareUpdateExclusive,
};
use crate::sample::schema::{Function, TableKind, TableName};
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
                    self.postgres_operation(&table, *operation);
                }
            }
            Command::Drop {
                tables,
                if_exists,
                cascade,
            } => {
                for name in tables {
                    if let Some(table) = self.existing_or_skipped(name, *if_exists)? {
                        self.postgres_drop(&table, *cascade);
                    }
                }
            }
            Command::CreateFunction { name, volatile } => {
                self.catalog.schema.functions.insert(
                    name.clone(),
                    Function {
                        volatile: *volatile,
                        built_in: false,
                    },
                );
            }
            Command::CreateDomain { name, constrained } => self
                .catalog
                .schema
                .constrained_domains
                .extend(constrained.then(|| name.clone())),
            Command::Session(_)
            | Command::Data(_)
            | Command::CreateTrigger { .. }
            | Command::DropTrigger(_) => {}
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

    fn concurrently(&mut self, table: &TableName) {
        self.needs_own_transaction("CONCURRENTLY");
        self.lock_one(table, ShareUpdateExclusive, Role::Target);
        if let Origin::Live(on_server) = self.catalog.origin(table) {
            self.step.outwaits.push(on_server);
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
            self.catalog.table_mut(&table).parents.push(parent);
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
        self.catalog
            .table_mut(partition)
            .parents
            .push(parent.clone());
    }

    pub(super) fn scan_for_bounds(&mut self, table: &TableName, advice: &str) {
        let checked = self
            .catalog
            .table(table)
            .checks
            .iter()
            .any(|check| check.validated && !check.proves_not_null);
        if self.work(table, WorkKind::Scan, advice) && checked {
            self.guess(format!("it scans {table}; if a CHECK there settles the bounds it does not, and the rule can be allowed"));
        }
    }

    fn create_index(
        &mut self,
        table: &TableName,
        index: &NewIndex,
        only: bool,
        concurrently: bool,
        if_not_exists: bool,
    ) {
        let partitioned = self.catalog.table(table).kind == TableKind::Partitioned;
        if concurrently {
            self.concurrently(table);
        } else if partitioned && !only {
            self.lock_family(table, Share, Role::Target);
        } else {
            self.lock_one(table, Share, Role::Target);
        }
        if let Some(existing) = index
            .name
            .as_ref()
            .and_then(|name| self.catalog.index(table, name))
            .filter(|_| if_not_exists)
        {
            let state = if existing.valid {
                "exists already"
            } else {
                "exists but is INVALID, and stays so until it is dropped"
            };
            return self.note(format!(
                "the index {} {state}; nothing is built",
                existing.name
            ));
        }
        if concurrently && partitioned {
            self.refuse("a partitioned table cannot be indexed CONCURRENTLY");
        }
        if !(partitioned && only) {
            let advice = if partitioned {
                advice::PARTITIONED_INDEX
            } else if concurrently {
                ""
            } else {
                advice::INDEX
            };
            self.work(table, WorkKind::BuildIndex, advice);
        }
        self.catalog.add_index(table, index);
    }

    /// An index's name and its table's.
    fn find_index(&self, name: &Name) -> Option<(TableName, TableName)> {
        self.candidates(name)
            .into_iter()
            .find_map(|index| Some((index.clone(), self.catalog.indexed_by(&index)?)))
    }

    /// Whoever plans a query on a table locks all of its indexes, so this stops the table's users too.
    fn lock_index(&mut self, table: &TableName, index: &str, mode: PostgresMode) {
        let origin = match self.catalog.origin(table) {
            Origin::Live(on_server) => Origin::Live(TableName::new(&on_server.schema, index)),
            other => other,
        };
        let table = TableName::new(&table.schema, index);
        self.take(Lock {
            table,
            origin,
            mode: LockMode::Postgres(mode),
            role: Role::Index,
            span: Span::Statement,
            already_held: false,
        });
    }

    fn on_index(&mut self, name: &Name, if_exists: bool, operation: &IndexOperation) -> Predicted {
        let Some((index, table)) = self.find_index(name) else {
            if if_exists {
                self.note(format!("there is no index {name}, so it does nothing"));
                return Ok(());
            }
            return Err(format!("there is no index {name}"));
        };
        match operation {
            IndexOperation::Drop { concurrently } => {
                if *concurrently {
                    self.concurrently(&table);
                } else if self.catalog.table(&table).kind == TableKind::Partitioned {
                    self.lock_family(&table, AccessExclusive, Role::Target);
                } else {
                    self.lock_one(&table, AccessExclusive, Role::Target);
                    if self.catalog.is_live(&table) {
                        self.advise(advice::DROP_INDEX);
                    }
                }
                self.catalog.remove_index(&table, &index.name);
            }
            IndexOperation::Rebuild { concurrently } => {
                self.reindex(&table, &[index.name], *concurrently)
            }
            IndexOperation::Rename(to) => {
                self.lock_index(&table, &index.name, ShareUpdateExclusive);
                self.catalog.rename_constraint(&table, &index.name, to);
            }
            // `fillfactor` needs less, but most of an index's parameters need this.
            IndexOperation::Tune => self.lock_index(&table, &index.name, AccessExclusive),
            IndexOperation::Attach(partition_index) => {
                let (partition_index, partition) = self
                    .find_index(partition_index)
                    .ok_or(format!("there is no index {partition_index}"))?;
                self.lock_one(&table, AccessShare, Role::PartitionParent);
                self.lock_one(&partition, AccessShare, Role::Partition);
                self.lock_index(&partition, &partition_index.name, AccessExclusive);
            }
        }
        Ok(())
    }

    fn reindex(&mut self, table: &TableName, indexes: &[String], concurrently: bool) {
        if concurrently {
            self.concurrently(table);
        } else {
            self.lock_family(table, Share, Role::Target);
            indexes
                .iter()
                .for_each(|index| self.lock_index(table, index, AccessExclusive));
        }
        self.work(
            table,
            WorkKind::BuildIndex,
            if concurrently { "" } else { advice::REINDEX },
        );
    }

    fn postgres_operation(&mut self, table: &TableName, operation: TableOperation) {
        match operation {
            TableOperation::Lock(mode) | TableOperation::Catalog(mode) => {
                self.lock(table, mode, Role::Target);
                // A comment or a policy stays with the table; a trigger goes to its partitions.
                if matches!(operation, TableOperation::Lock(_)) || mode.blocks_writes() {
                    self.catalog
                        .descendants(table)
                        .iter()
                        .for_each(|partition| self.lock(partition, mode, Role::Partition));
                }
            }
            TableOperation::Truncate { cascade } => {
                self.lock_family(table, AccessExclusive, Role::Target);
                let mut emptied = vec![table.clone()];
                while let Some(parent) = emptied.pop().filter(|_| cascade) {
                    for key in self.catalog.keys_to(&parent) {
                        if self.step.locks.iter().all(|lock| lock.table != key.child) {
                            self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
                            emptied.push(key.child);
                        }
                    }
                }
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
            TableOperation::Refresh { concurrently: true } => {
                self.lock_one(table, Exclusive, Role::Unwritten);
                self.work(table, WorkKind::Scan, "");
            }
            TableOperation::Refresh {
                concurrently: false,
            } => {
                self.lock_one(table, AccessExclusive, Role::Target);
                self.work(table, WorkKind::Rewrite, advice::REFRESH);
            }
        }
    }

    fn postgres_drop(&mut self, table: &TableName, cascade: bool) {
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
        let mut dropped = self.catalog.descendants(table);
        dropped.push(table.clone());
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
