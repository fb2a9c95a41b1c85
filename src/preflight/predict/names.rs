//! Which table a name means, and the tables that the migration makes.

use super::{Predicted, Problem, Replay, catalog};
use crate::preflight::command::{CreateTable, Name};
use crate::preflight::forecast::Role;
use crate::sample::schema::{TableKind, TableName};
use crate::sample::{Engine, MetadataMode, PostgresMode};

impl Replay<'_> {
    pub(super) fn in_schema(&self, schema: &str, name: &str) -> TableName {
        self.catalog.schema.table_name(schema, name)
    }

    /// Where the server would look for `name`, in order.
    pub(super) fn candidates(&self, name: &Name) -> Vec<TableName> {
        let schemas = match &name.schema {
            Some(schema) => vec![schema.as_str()],
            None => std::iter::once(catalog::TEMPORARY_SCHEMA)
                .chain(self.search_path().iter().map(String::as_str))
                .collect(),
        };
        schemas
            .into_iter()
            .map(|schema| self.in_schema(schema, &name.name))
            .collect()
    }

    pub(super) fn find(&self, name: &Name) -> Option<TableName> {
        self.candidates(name)
            .into_iter()
            .find(|table| self.catalog.schema.tables.contains_key(table))
    }

    /// Those of the names that are tables.
    pub(super) fn found(&self, names: &[Name]) -> Vec<TableName> {
        names.iter().filter_map(|name| self.find(name)).collect()
    }

    /// Where the server would create `name`.
    pub(super) fn place(&self, name: &Name) -> Predicted<TableName> {
        let schema = name
            .schema
            .as_ref()
            .or(self.search_path().iter().find(|schema| *schema != "$user"));
        match schema {
            Some(schema) => Ok(self.in_schema(schema, &name.name)),
            None if self.engine == Engine::Postgres => Err(Problem::Unknown(format!(
                "{name} has no schema, and search_path is empty"
            ))),
            None => Err(Problem::Unknown(format!(
                "cannot tell which database {name} is in; give --database, or put USE in the file"
            ))),
        }
    }

    pub(super) fn existing(&self, name: &Name) -> Predicted<TableName> {
        if let Some(table) = self.find(name) {
            return Ok(table);
        }
        let table = self.place(name)?;
        let schema = &self.catalog.schema;
        let is_seen = schema.database.is_some() || schema.visible_schemas.contains(&table.schema);
        let problem = if is_seen && !self.catalog.has_had(&table.name) {
            Problem::Missing
        } else {
            Problem::Unknown
        };
        Err(problem(match (&schema.database, &schema.unread) {
            (Some(database), _) => format!(
                "there is no table {table} in the database {database}; --database names another"
            ),
            (None, _) if schema.visible_schemas.contains(&table.schema) => {
                format!("there is no table {table}")
            }
            (None, Some(_)) => format!(
                "cannot find the table {table} while InnoDB's dictionary cannot be read; try again"
            ),
            (None, None) => format!(
                "there is no InnoDB table {table}; to see views and other tables: {}",
                self.settling_grant(&table)
            ),
        }))
    }

    pub(super) fn existing_or_skipped(
        &mut self,
        name: &Name,
        if_exists: bool,
    ) -> Predicted<Option<TableName>> {
        if if_exists && self.find(name).is_none() {
            self.note(format!("there is no table {name}, so it does nothing"));
            return Ok(None);
        }
        self.existing(name).map(Some)
    }

    /// Records the table, unless the server has one of that name. Then it stays live, whatever the file says of it.
    pub(super) fn create(&mut self, create: &CreateTable) -> Predicted<Option<TableName>> {
        let table = if create.temporary {
            self.in_schema(catalog::TEMPORARY_SCHEMA, &create.name.name)
        } else {
            self.place(&create.name)?
        };
        if self.catalog.schema.tables.contains_key(&table) {
            if create.or_replace {
                self.lock(
                    &table,
                    self.pick(PostgresMode::AccessExclusive, MetadataMode::Exclusive),
                    Role::Target,
                );
                self.read(&create.reads);
                self.catalog
                    .redefine_view(&table, self.found(&create.reads));
                self.catalog
                    .table_mut(&table)
                    .calls
                    .clone_from(&create.calls);
            } else {
                self.note(format!("{table} exists already, and is taken to be in use"));
            }
            return Ok(None);
        }
        let like = create
            .like
            .as_ref()
            .map(|like| self.existing(like))
            .transpose()?;
        self.catalog.create(&table, create.kind, like.as_ref());
        if self.nesting.branches > 0 {
            self.catalog.keep_in_use(&table);
        }
        if create.kind != TableKind::Sequence {
            self.lock(
                &table,
                self.pick(PostgresMode::AccessExclusive, MetadataMode::Exclusive),
                Role::Target,
            );
        }
        self.read(create.like.as_slice());
        self.read(&create.reads);
        if matches!(create.kind, TableKind::View | TableKind::MaterializedView) {
            self.catalog.table_mut(&table).sources = self.found(&create.reads);
            self.catalog
                .table_mut(&table)
                .calls
                .clone_from(&create.calls);
        }
        if create.loaded {
            self.catalog.mark_loaded(&table);
            for source in self.found(&create.reads) {
                self.scan(&source, true);
            }
            self.evaluate(create.calls.clone());
        }
        Ok(Some(table))
    }
}
