//! `pg_depend`, as far as `CASCADE` would follow it.

use super::schema::list;
use crate::sample::schema::{Dependency, Object, ObjectKind, Part, TableName};
use crate::source::{Row, Rows};

/// Each has two rows: what is depended on, then the dependent.
pub(super) fn from_rows(rows: &Rows) -> Vec<Dependency> {
    let mut objects = rows.iter().map(object);
    let next = || {
        Some(Dependency {
            on: objects.next()?,
            dependent: objects.next()?,
        })
    };
    std::iter::from_fn(next).collect()
}

fn object(row: Row<'_>) -> Object {
    let names: Vec<String> = list(row, "names");
    let named = |kind, schema: &str, name: &str| Object::Named(kind, TableName::new(schema, name));
    match (row.text("type"), names.as_slice()) {
        ("schema", [name]) => named(ObjectKind::Schema, "", name),
        ("extension", [name]) => named(ObjectKind::Extension, "", name),
        ("type" | "composite type", [schema, name]) => named(ObjectKind::Type, schema, name),
        ("function" | "procedure" | "aggregate", [schema, name]) => {
            named(ObjectKind::Function, schema, name)
        }
        ("table" | "foreign table" | "view" | "materialized view" | "sequence", [schema, name]) => {
            Object::Table(TableName::new(schema, name))
        }
        (kind, [schema, table, name]) => {
            let part = match kind {
                "index" => Part::Index,
                "table constraint" => Part::Constraint,
                "trigger" => Part::Trigger,
                "default value" | "policy" | "rule" => Part::Other,
                _ if kind.ends_with(" column") => Part::Column,
                _ => return Object::Other(row.text("id").to_owned()),
            };
            Object::InTable(TableName::new(schema, table), part, name.clone())
        }
        _ => Object::Other(row.text("id").to_owned()),
    }
}
