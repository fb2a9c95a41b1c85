//! The locks and the work of PostgreSQL's statements on indexes.

use super::advice::postgres as advice;
use super::{Predicted, Problem, Replay};
use crate::preflight::command::{IndexOperation, Name, NewIndex};
use crate::preflight::forecast::{Lock, Origin, Role, Span, WorkKind};
use crate::sample::PostgresMode::{AccessExclusive, AccessShare, Share, ShareUpdateExclusive};
use crate::sample::schema::{Object, Part, TableKind, TableName};
use crate::sample::{LockMode, PostgresMode};

impl Replay<'_> {
    fn concurrently(&mut self, table: &TableName) {
        self.needs_own_transaction("CONCURRENTLY");
        self.lock_one(table, ShareUpdateExclusive, Role::Target);
        if let Origin::Live(on_server) = self.catalog.origin(table) {
            self.step.outwaits.push(on_server);
            if self.lock_timeout().is_some() {
                self.advise(advice::LIFT_TIMEOUT);
            }
        }
    }

    pub(super) fn create_index(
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

    pub(super) fn on_index(
        &mut self,
        name: &Name,
        if_exists: bool,
        operation: &IndexOperation,
    ) -> Predicted {
        let Some((index, table)) = self.find_index(name) else {
            if if_exists {
                self.note(format!("there is no index {name}, so it does nothing"));
                return Ok(());
            }
            return Err(Problem::Missing(format!("there is no index {name}")));
        };
        match operation {
            IndexOperation::Drop {
                concurrently,
                cascade,
            } => {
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
                if *cascade {
                    self.cascade(vec![Object::InTable(table, Part::Index, index.name)]);
                }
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
                let (partition_index, partition) =
                    self.find_index(partition_index)
                        .ok_or(Problem::Missing(format!(
                            "there is no index {partition_index}"
                        )))?;
                self.lock_one(&table, AccessShare, Role::PartitionParent);
                self.lock_one(&partition, AccessShare, Role::Partition);
                self.lock_index(&partition, &partition_index.name, AccessExclusive);
            }
        }
        Ok(())
    }

    pub(super) fn reindex(&mut self, table: &TableName, indexes: &[String], concurrently: bool) {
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
}
