//! What PostgreSQL needs to add, drop or change a column.

use super::advice::postgres as advice;
use super::{Predicted, Problem, Replay};
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{Generated, NewColumn};
use crate::preflight::forecast::{Role, WorkKind};
use crate::sample::Engine;
use crate::sample::PostgresMode::AccessExclusive;
use crate::sample::schema::{Column, Domain, Part, TableKind, TableName};

/// Domains can be over domains.
const MAX_DOMAIN_DEPTH: usize = 16;

impl Replay<'_> {
    pub(super) fn is_volatile(&self, function: &str) -> bool {
        let known = self.catalog.schema.functions.get(function);
        known.is_none_or(|function| function.volatile)
    }

    /// The type that is stored, and all that the domains over it ask together.
    fn without_domains(&self, data_type: &ColumnType) -> (ColumnType, Domain) {
        let (mut stored, mut all) = (data_type.clone(), Domain::default());
        for _ in 0..MAX_DOMAIN_DEPTH {
            let domain = self.catalog.schema.domains.get(&stored.name);
            let Some(domain) = domain.filter(|_| !stored.array) else {
                break;
            };
            all.constrained |= domain.constrained;
            all.volatile_default |= domain.volatile_default;
            stored = ColumnType::from_text(Engine::Postgres, &domain.base_type).unwrap_or_default();
        }
        (stored, all)
    }

    pub(super) fn add_column(&mut self, table: &TableName, column: &NewColumn) -> Predicted {
        let (_, domain) = self.without_domains(&column.data_type);
        let mut volatile = domain.volatile_default && column.default.is_none();
        for call in column.default.iter().flat_map(|default| &default.calls) {
            volatile |= self.is_volatile(call);
            if !self.catalog.schema.functions.contains_key(call) && self.catalog.is_live(table) {
                self.guess(format!(
                    "{call}(), which the server does not have yet, is volatile"
                ));
            }
        }
        let is_filled = matches!(
            column.generated,
            Some(Generated::Counter | Generated::Stored)
        );
        if volatile || domain.constrained || is_filled {
            self.work(table, WorkKind::Rewrite, advice::FILLED_COLUMN);
        } else if column.not_null
            && column
                .default
                .as_ref()
                .is_none_or(|default| default.is_null)
        {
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

    pub(super) fn drop_column(&mut self, table: &TableName, column: &String, cascade: bool) {
        for member in self.catalog.family(table) {
            self.lock_keys_on(&member, column, cascade);
            self.catalog.remove_column(&member, column);
            self.catalog
                .forget_dependencies(&member, Part::Column, column);
            let indexes = &mut self.catalog.table_mut(&member).indexes;
            indexes.retain(|index| !index.columns.contains(column));
        }
    }

    /// Dropping a foreign key drops a trigger on its other table.
    fn lock_keys_on(&mut self, table: &TableName, column: &String, children_too: bool) {
        for key in self.catalog.keys_from(table) {
            if key.columns.contains(column) {
                self.lock_family(&key.parent, AccessExclusive, Role::ForeignKeyParent);
            }
        }
        for key in self.catalog.keys_to(table) {
            if children_too && key.parent_columns.contains(column) {
                self.lock_family(&key.child, AccessExclusive, Role::ForeignKeyChild);
            }
        }
    }

    pub(super) fn set_not_null(&mut self, table: &TableName, name: &String) {
        let found = self.catalog.table_mut(table);
        let mut checks = found.checks.iter();
        let proven = checks.any(|check| check.validated && check.proves_not_null.contains(name));
        let column = found.columns.get_mut(name);
        let is_virtual = column.as_deref().is_some_and(Column::is_virtual);
        let was_not_null =
            column.is_some_and(|column| std::mem::replace(&mut column.not_null, true));
        if !was_not_null && (!proven || is_virtual) {
            self.work(table, WorkKind::Scan, advice::NOT_NULL);
        }
    }

    pub(super) fn set_expression(&mut self, table: &TableName, name: &String) {
        match self.catalog.table(table).columns.get(name) {
            Some(column) if column.is_virtual() && !column.not_null => {}
            Some(column) if column.is_virtual() => _ = self.work(table, WorkKind::Scan, ""),
            _ => _ = self.work(table, WorkKind::Rewrite, advice::TYPE),
        }
    }

    pub(super) fn set_type(
        &mut self,
        table: &TableName,
        name: &String,
        to: &ColumnType,
        collation: Option<&String>,
        computed: bool,
    ) -> Predicted {
        let family = self.catalog.family(table);
        for member in &family {
            self.lock_keys_on(member, name, true);
            self.catalog.forget_dependencies(member, Part::Column, name);
        }
        let found = self.catalog.table(table);
        let Some(column) = found.columns.get(name).cloned() else {
            // The columns of a table made from a query are not known.
            if self.catalog.is_live(table) && !found.columns.is_empty() {
                return Err(Problem::Missing(format!(
                    "there is no column {name} in {table}"
                )));
            }
            self.work(table, WorkKind::Rewrite, "");
            return Ok(());
        };
        let declared =
            ColumnType::from_text(Engine::Postgres, &column.data_type).unwrap_or_default();
        let ((from, _), (stored, domain)) =
            (self.without_domains(&declared), self.without_domains(to));
        let changes_zone = from.name != stored.name
            && [&from, &stored]
                .iter()
                .all(|one| one.name.starts_with("timestamp") && !one.array);
        let keeps_bytes = if declared == *to {
            true
        } else if changes_zone {
            self.session.settings.utc_time_zone && stored.modifiers.is_empty()
        } else {
            // A domain's column does not record the length of the type beneath.
            let from = if from == declared {
                from
            } else {
                ColumnType {
                    modifiers: Vec::new(),
                    ..from
                }
            };
            !domain.constrained && keeps_bytes(&from, &stored)
        };
        let reorders = changes_zone
            || column.collation.as_ref() != collation.filter(|name| *name != "default");

        if !column.is_virtual() && (computed || !keeps_bytes) {
            if self.work(table, WorkKind::Rewrite, advice::TYPE) && changes_zone && !computed {
                self.guess("the session's time zone is not UTC; after SET timezone = 'UTC' nothing is rewritten");
            }
            self.recheck_children(table, name);
        } else if column.is_virtual() && column.not_null {
            self.work(table, WorkKind::Scan, "");
        } else {
            self.redo_dependents(&family, name, reorders);
        }
        (self.catalog.table_mut(table).columns.entry(name.clone())).and_modify(|column| {
            column.data_type = to.to_sql();
            column.collation = collation.cloned();
        });
        Ok(())
    }

    fn recheck_children(&mut self, table: &TableName, column: &String) {
        for key in self.catalog.keys_to(table) {
            if key.parent_columns.contains(column) {
                self.work(&key.child, WorkKind::Scan, "");
            }
        }
    }

    /// A column that keeps its bytes still has its checks run again, and the indexes built that cannot be kept.
    fn redo_dependents(&mut self, family: &[TableName], column: &String, reorders: bool) {
        for member in family {
            let found = self.catalog.table(member);
            let indexes = self.catalog.indexes_on(member, column);
            let is_lost = reorders || found.kind == TableKind::Partitioned;
            let mut checks = found.checks.iter();
            if indexes.iter().any(|index| index.computed || is_lost) {
                self.work(member, WorkKind::BuildIndex, advice::DEPENDENTS);
            } else if checks.any(|check| check.validated && check.columns.contains(column)) {
                self.work(member, WorkKind::Scan, advice::DEPENDENTS);
            } else {
                continue;
            }
            if *member == family[0] {
                // Its work covers the others.
                break;
            }
        }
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
