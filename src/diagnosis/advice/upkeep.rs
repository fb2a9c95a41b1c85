//! PostgreSQL's statements that freeze a table and repair an index. None blocks reads or writes.

use super::Advisor;
use crate::quote::postgres_identifier;
use crate::report::{Action, ActionKind};
use crate::sample::{InvalidIndex, OldTable};

impl Advisor<'_> {
    /// Plain, since `FULL` needs a transaction id and `FREEZE` does more than is needed. Truncating would take an exclusive lock.
    pub fn vacuum(self, database: &str, table: &OldTable) -> Action {
        let sql = format!(
            "VACUUM (TRUNCATE false) {};",
            qualified(&table.schema, &table.table)
        );
        let effect = format!(
            "Run by a superuser in the database {database}, this freezes the table's old rows."
        );
        self.action(ActionKind::Vacuum, sql, effect)
            .risking("It reads much of the table, and schema changes to it wait meanwhile.")
    }

    /// Rebuilds it, unless that is needless or likely to fail as the first build did.
    pub fn repair_index(self, index: &InvalidIndex) -> Action {
        let (name, database) = (
            qualified(&index.table.schema, &index.name),
            &index.table.database,
        );
        let drop = |what: &str, risk: &str| {
            let effect = format!("Run in the database {database}, this drops {what}");
            (self.action(ActionKind::DropInvalidIndex, format!("DROP INDEX CONCURRENTLY {name};"), effect))
                .risking(format!("{risk}It waits for open transactions on the table, and schema changes to it wait meanwhile."))
        };
        if index.is_reindex_leftover {
            return drop(
                "what REINDEX CONCURRENTLY left behind. The original index stays.",
                "",
            );
        }
        if index.may_have_met_duplicates() {
            let risk = "If it has been built anew since this reading, a working index is lost. ";
            return drop(
                "the index, which enforces nothing, so that its CREATE can be run again.",
                risk,
            );
        }
        let effect = format!(
            "Run in the database {database}, this builds the index anew and makes it valid."
        );
        let duplicates = if index.is_unique {
            " It fails while the table has duplicates, and once it succeeds new ones are refused."
        } else {
            ""
        };
        self.action(ActionKind::Reindex, format!("REINDEX INDEX CONCURRENTLY {name};"), effect)
            .risking(format!("It reads the whole table and waits for old transactions. If it fails, it leaves a second invalid index.{duplicates}"))
    }
}

fn qualified(schema: &str, name: &str) -> String {
    format!(
        "{}.{}",
        postgres_identifier(schema),
        postgres_identifier(name)
    )
}
