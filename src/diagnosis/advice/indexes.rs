//! Statements that add or drop an index while the table stays in use, spelt for the server.

use super::Advisor;
use crate::quote::{mysql_identifier, postgres_identifier};
use crate::report::{Action, ActionKind};
use crate::sample::{Engine, Flavor, Index, Role, TableName};

const ONLINE: &str = "ALGORITHM=INPLACE, LOCK=NONE";

impl Advisor<'_> {
    /// None on a replica, where it would fail or make the replica differ from its source.
    pub fn add_index(self, table: &TableName, columns: &[String]) -> Option<Action> {
        let risk = "The build reads the whole table, and the index takes room and slows writes.";
        (self.server.role == Role::Primary).then(|| self.build_index(table, columns).risking(risk))
    }

    fn build_index(self, table: &TableName, columns: &[String]) -> Action {
        let columns: Vec<String> = columns.iter().map(|name| self.quoted(name)).collect();
        let (name, columns) = (self.in_schema(table, &table.table), columns.join(", "));
        if self.is_postgres() {
            self.action(
                ActionKind::CreateIndex,
                format!("CREATE INDEX CONCURRENTLY ON {name} ({columns});"),
                format!(
                    "Run on the primary, in the database {}, this builds the index while writes go on.",
                    table.database
                ),
            )
        } else {
            self.action(
                ActionKind::CreateIndex,
                format!("ALTER TABLE {name} ADD INDEX ({columns}), {ONLINE};"),
                "Run on the primary, this builds the index while writes go on. It needs a brief exclusive lock, so set \
                 a short lock_wait_timeout first.",
            )
        }
    }

    /// Those that only hide an index come first, where the server can do that.
    pub fn drop_indexes<'i>(
        self,
        table: &TableName,
        indexes: impl Iterator<Item = &'i Index> + Clone,
    ) -> Vec<Action> {
        let trials = (indexes.clone()).filter_map(|index| self.hide_index(table, index));
        let risk =
            "A statement that does need the index scans instead, until it has been built again.";
        let drops = indexes.map(|index| self.drop_index(table, index).risking(risk));
        trials.chain(drops).collect()
    }

    fn hide_index(self, table: &TableName, index: &Index) -> Option<Action> {
        let hidden = match self.server.flavor {
            Flavor::MariaDb if self.server.version.is_at_least(10, 6) => "IGNORED",
            Flavor::MySql if self.server.is_mysql_8_or_later() => "INVISIBLE",
            _ => return None,
        };
        let (table, index) = (
            self.in_schema(table, &table.table),
            self.quoted(&index.name),
        );
        Some(self.action(
            ActionKind::HideIndex,
            format!("ALTER TABLE {table} ALTER INDEX {index} {hidden};"),
            "Hides the index from queries, as a trial that can be undone at once.",
        ))
    }

    fn drop_index(self, table: &TableName, index: &Index) -> Action {
        if self.is_postgres() {
            let index = self.in_schema(table, &index.name);
            return self.action(
                ActionKind::DropIndex,
                format!("DROP INDEX CONCURRENTLY {index};"),
                format!(
                    "Drops the index without blocking queries. Run it in the database {}.",
                    table.database
                ),
            );
        }
        let (table, index) = (
            self.in_schema(table, &table.table),
            self.quoted(&index.name),
        );
        self.action(
            ActionKind::DropIndex,
            format!("ALTER TABLE {table} DROP INDEX {index}, {ONLINE};"),
            "Drops the index. It needs a brief exclusive metadata lock, and resets the table's other index counters.",
        )
    }

    fn in_schema(self, table: &TableName, name: &str) -> String {
        format!("{}.{}", self.quoted(&table.schema), self.quoted(name))
    }

    fn quoted(self, name: &str) -> String {
        if self.is_postgres() {
            postgres_identifier(name)
        } else {
            mysql_identifier(name)
        }
    }

    fn is_postgres(self) -> bool {
        self.server.flavor.engine() == Engine::Postgres
    }
}
