//! Queries and writes: the tables behind their views, and the triggers that they fire.

use super::{Predicted, Problem, Replay, advice};
use crate::preflight::command::{Command, Data, Name, Rows};
use crate::preflight::forecast::{Role, WorkKind};
use crate::sample::schema::{Event, ForeignKey, Index, IndexKind, TableKind, TableName};
use crate::sample::{Engine, MetadataMode, PostgresMode};

impl Replay<'_> {
    pub(super) fn data(&mut self, data: &Data) -> Predicted {
        let mode = self.pick(PostgresMode::RowExclusive, MetadataMode::SharedWrite);
        let mut scanned = self.found(&data.reads);
        for (name, pinned) in &data.lookups {
            let table = self.find(name).filter(|table| self.is_key(table, pinned));
            if let Some(mention) = scanned.iter().position(|read| Some(read) == table.as_ref()) {
                scanned.remove(mention);
            }
        }
        let mut fired = Vec::new();
        for write in &data.writes {
            let named = self.existing(&write.table)?;
            let searches = write.rows == Rows::Found && scanned.contains(&named);
            if searches {
                scanned.retain(|table| *table != named);
            }
            for table in self.catalog.through_views(&named) {
                self.lock(&table, mode, Role::Target);
                fired.extend(write.events.iter().map(|event| (table.clone(), *event)));
                if write.rows == Rows::Loaded {
                    self.catalog.mark_loaded(&table);
                    if data.calls.iter().any(|call| call == "generate_series") {
                        self.record_work(&table, WorkKind::Scan, false);
                        self.guess("its series may take as long as a scan");
                    }
                } else if searches
                    && self.catalog.has_rows(&table)
                    && self.work(&table, WorkKind::Scan, advice::BATCHES)
                {
                    self.guess(format!(
                        "it reads all of {table}, since it does not pick its rows by a unique key"
                    ));
                    if self.catalog.schema.has_row_replicas && !self.catalog.table(&table).has_key()
                    {
                        self.note(format!(
                            "{table} has no primary key, so a replica may search it for each row that changes and fall far behind; add a key first"
                        ));
                    }
                }
            }
        }
        let loads = data.writes.iter().any(|write| write.rows == Rows::Loaded);
        scanned.iter().for_each(|table| self.scan(table, loads));
        self.read(&data.reads);
        if self.engine == Engine::Postgres {
            let for_value = data.is_expression || !data.writes.is_empty();
            (data.calls.iter()).try_for_each(|call| self.call_function(call, for_value))?;
        }
        self.fire_triggers(fired)
    }

    fn is_key(&self, table: &TableName, pinned: &[String]) -> bool {
        self.catalog.table(table).indexes.iter().any(|index| {
            matches!(index.kind, IndexKind::Primary | IndexKind::Unique)
                && index.valid
                && !index.computed
                && !index.columns.is_empty()
                && index.columns.iter().all(|column| pinned.contains(column))
        })
    }

    /// A query reads all of `source`; if it `loads`, into another table.
    pub(super) fn scan(&mut self, source: &TableName, loads: bool) {
        for table in self.catalog.through_views(source) {
            self.read_table(&table);
            if self.catalog.table(&table).kind == TableKind::View {
                self.evaluate(self.catalog.table(&table).calls.clone());
            }
            if self.catalog.has_rows(&table) && self.work(&table, WorkKind::Scan, "") {
                self.guess(format!("its query reads all of {table}"));
                if loads && self.engine != Engine::Postgres {
                    self.note(format!("under REPEATABLE READ it locks the rows that it reads from {table} against writers"));
                }
            }
        }
    }

    /// The functions in the query of a view, or of `CREATE TABLE ... AS`.
    pub(super) fn evaluate(&mut self, calls: Vec<String>) {
        let data = Data {
            calls,
            is_expression: true,
            ..Data::default()
        };
        self.commands(&[Command::Data(data)]);
    }

    pub(super) fn read(&mut self, names: &[Name]) {
        (self.found(names).iter()).for_each(|table| self.read_table(table));
    }

    fn read_table(&mut self, table: &TableName) {
        let mode = self.pick(PostgresMode::AccessShare, MetadataMode::SharedRead);
        if self.step.locks.iter().all(|lock| lock.table != *table) {
            self.lock(table, mode, Role::Source);
        } else if self.nesting.loops > 0 {
            self.nesting.touched.push(table.clone());
        }
    }

    /// Without one, PostgreSQL scans the child for each row that leaves the parent.
    fn has_index(&self, key: &ForeignKey) -> bool {
        let indexes = &self.catalog.table(&key.child).indexes;
        let leads = |index: &Index| {
            index
                .columns
                .first()
                .is_some_and(|first| key.columns.contains(first))
        };
        self.engine != Engine::Postgres || key.has_index || indexes.iter().any(leads)
    }

    /// Those of the tables and their partitions, and of the children to which foreign keys pass the change on.
    pub(super) fn fire_triggers(&mut self, mut fired: Vec<(TableName, Event)>) -> Predicted {
        let mut next = 0;
        while let Some((table, event)) = fired.get(next).cloned() {
            next += 1;
            let written = self.catalog.table(&table);
            if written.has_rules && self.holds_up_writes() {
                return Err(Problem::Unknown(format!(
                    "preflight does not follow the rules on {table}, which would run while writes are stopped"
                )));
            }
            // An update can move a row to another partition.
            if event == Event::Update && written.kind == TableKind::Partitioned {
                for moved in [Event::Delete, Event::Insert].map(|event| (table.clone(), event)) {
                    fired.extend(Some(moved).filter(|moved| !fired.contains(moved)));
                }
            }
            for member in self.catalog.family(&table) {
                for trigger in self.catalog.table(&member).triggers.clone() {
                    if trigger.enabled && trigger.events.contains(&event) {
                        self.run_trigger(&member, &trigger)?;
                    }
                }
                for key in self.catalog.keys_to(&member) {
                    if event == Event::Delete && !self.has_index(&key) {
                        self.work(&key.child, WorkKind::Scan, "");
                    }
                    let passed = match event {
                        Event::Delete => key.actions.on_delete,
                        Event::Update => key.actions.on_update,
                        Event::Insert | Event::Truncate => None,
                    };
                    let passed = passed.map(|event| (key.child, event));
                    fired.extend(passed.filter(|passed| !fired.contains(passed)));
                }
            }
        }
        Ok(())
    }
}
