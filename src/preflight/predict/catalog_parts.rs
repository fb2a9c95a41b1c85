//! Changes to the columns, indexes and constraints in the catalog.

use super::catalog::Catalog;
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{Generated, NewCheck, NewColumn, NewForeignKey, NewIndex};
use crate::quote::postgres_identifier;
use crate::sample::Engine;
use crate::sample::schema::{
    Check, Column, ForeignKey, Generation, Index, IndexKind, Object, Part, Schema, Table, TableName,
};

impl Catalog {
    pub fn set_column(
        &mut self,
        table: &TableName,
        column: &NewColumn,
        collation: Option<String>,
    ) -> &mut Column {
        let described = Column {
            position: 0,
            data_type: column.data_type.to_sql(),
            type_is_partial: false,
            not_null: column.not_null,
            collation,
            auto_increment: Some(column.generated == Some(Generated::Counter)),
            generated: (column.generated.filter(|how| *how != Generated::Counter)).map(|how| {
                Generation {
                    is_virtual: how == Generated::Virtual,
                    expression: column.expression.clone(),
                }
            }),
        };
        let entry = self.table_mut(table).columns.entry(column.name.clone());
        entry.insert_entry(described).into_mut()
    }

    pub fn rename_column(&mut self, table: &TableName, from: &str, to: &str) {
        let column = |name: &str| Object::InTable(table.clone(), Part::Column, name.to_owned());
        let old = column(from);
        for object in self.objects_mut().filter(|object| **object == old) {
            *object = column(to);
        }
        let Table {
            columns,
            indexes,
            checks,
            ..
        } = self.table_mut(table);
        if let Some(column) = columns.remove(from) {
            columns.insert(to.to_owned(), column);
        }
        let rename = |names: &mut Vec<String>| {
            names
                .iter_mut()
                .filter(|name| *name == from)
                .for_each(|name| to.clone_into(name))
        };
        indexes
            .iter_mut()
            .for_each(|index| rename(&mut index.columns));
        for check in checks {
            rename(&mut check.columns);
            rename(&mut check.proves_not_null);
        }
        for key in &mut self.schema.foreign_keys {
            if key.child == *table {
                rename(&mut key.columns);
            }
            if key.parent == *table {
                rename(&mut key.parent_columns);
            }
        }
    }

    /// So that a new type of the old name is not taken for the columns' own.
    pub fn rename_type(&mut self, from: &str, to: &str) {
        let Schema {
            tables, domains, ..
        } = &mut self.schema;
        let renamed = domains.remove(from);
        domains.extend(renamed.map(|domain| (to.to_owned(), domain)));
        let columns = tables
            .values_mut()
            .flat_map(|table| table.columns.values_mut());
        for column in columns.filter(|column| column.data_type.contains(from)) {
            let data_type = ColumnType::from_text(Engine::Postgres, &column.data_type);
            if let Some(data_type) = data_type.filter(|data_type| data_type.name == from) {
                let name = postgres_identifier(to);
                column.data_type = ColumnType { name, ..data_type }.to_sql();
            }
        }
    }

    pub fn remove_column(&mut self, table: &TableName, column: &String) {
        let Table {
            columns, checks, ..
        } = self.table_mut(table);
        columns.remove(column);
        checks.retain(|check| !check.columns.contains(column));
        self.schema.foreign_keys.retain(|key| {
            !(key.child == *table && key.columns.contains(column)
                || key.parent == *table && key.parent_columns.contains(column))
        });
    }

    /// An index or a constraint without a name gets the one that the server would most likely give it.
    pub fn add_index(&mut self, table: &TableName, index: &NewIndex) {
        let name = match (
            self.schema.server.flavor.engine(),
            index.kind,
            index.name.clone(),
        ) {
            (Engine::Postgres, _, Some(name)) => name,
            (Engine::Postgres, IndexKind::Primary, None) => format!("{}_pkey", table.name),
            (Engine::Postgres, IndexKind::Unique, None) => {
                format!("{}_{}_key", table.name, index.columns.join("_"))
            }
            (Engine::Postgres, _, None) => {
                format!("{}_{}_idx", table.name, index.columns.join("_"))
            }
            (_, IndexKind::Primary, _) => "primary".to_owned(),
            (_, _, name) => name.or(index.columns.first().cloned()).unwrap_or_default(),
        };
        let index = Index {
            name,
            kind: index.kind,
            columns: index.columns.clone(),
            computed: index.computed,
            prefixed: !index.prefixes.is_empty(),
            valid: true,
        };
        self.table_mut(table).indexes.push(index);
    }

    pub fn add_check(&mut self, table: &TableName, check: &NewCheck) {
        let name = check.name.clone().unwrap_or_else(|| {
            format!(
                "{}_{}_check",
                table.name,
                check.columns.first().map_or("", String::as_str)
            )
        });
        let check = Check {
            name,
            columns: check.columns.clone(),
            proves_not_null: check.proves_not_null.clone(),
            validated: check.validated,
        };
        self.table_mut(table).checks.push(check);
    }

    pub fn add_foreign_key(&mut self, child: &TableName, parent: &TableName, key: &NewForeignKey) {
        let name = key
            .name
            .clone()
            .unwrap_or_else(|| match self.schema.server.flavor.engine() {
                Engine::Postgres => format!("{}_{}_fkey", child.name, key.columns.join("_")),
                _ => format!(
                    "{}_ibfk_{}",
                    child.name.to_lowercase(),
                    self.keys_from(child)
                        .iter()
                        .filter(|key| key.name.contains("_ibfk_"))
                        .count()
                        + 1
                ),
            });
        let primary = self
            .table(parent)
            .indexes
            .iter()
            .find(|index| index.kind == IndexKind::Primary);
        let parent_columns = primary
            .filter(|_| key.parent_columns.is_empty())
            .map_or(&key.parent_columns, |index| &index.columns)
            .clone();
        let (child, parent) = (child.clone(), parent.clone());
        self.schema.foreign_keys.push(ForeignKey {
            name,
            child,
            columns: key.columns.clone(),
            parent,
            parent_columns,
            validated: key.validated,
            actions: key.actions,
            has_index: false,
        });
    }

    pub fn remove_index(&mut self, table: &TableName, name: &str) {
        self.table_mut(table)
            .indexes
            .retain(|index| index.name != name);
    }

    /// A check or a foreign key.
    pub fn remove_constraint(&mut self, table: &TableName, name: &str) {
        self.table_mut(table)
            .checks
            .retain(|check| check.name != name);
        self.schema
            .foreign_keys
            .retain(|key| key.child != *table || key.name != name);
    }

    pub fn rename_constraint(&mut self, table: &TableName, from: &str, to: &str) {
        let Schema {
            tables,
            foreign_keys,
            ..
        } = &mut self.schema;
        let Some(Table {
            indexes, checks, ..
        }) = tables.get_mut(table)
        else {
            return;
        };
        let keys = foreign_keys
            .iter_mut()
            .filter(|key| key.child == *table)
            .map(|key| &mut key.name);
        let names = indexes
            .iter_mut()
            .map(|index| &mut index.name)
            .chain(checks.iter_mut().map(|check| &mut check.name))
            .chain(keys);
        names
            .filter(|name| *name == from)
            .for_each(|name| to.clone_into(name));
    }

    pub fn validate(&mut self, table: &TableName, name: &str) {
        self.table_mut(table)
            .checks
            .iter_mut()
            .filter(|check| check.name == name)
            .for_each(|check| check.validated = true);
        let keys = self.schema.foreign_keys.iter_mut();
        keys.filter(|key| key.child == *table && key.name == name)
            .for_each(|key| key.validated = true);
    }
}
