//! What PostgreSQL drops along with an object, and locks for that.

use std::collections::BTreeSet;

use super::Replay;
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::Name;
use crate::preflight::forecast::Role;
use crate::sample::Engine;
use crate::sample::PostgresMode::AccessExclusive;
use crate::sample::schema::{Dependency, Object, ObjectKind, Part, TableName};

impl Replay<'_> {
    /// What `name` can mean. If no schema of the search path has it, any other will do, since the path may be another role's.
    fn objects_called(&self, kind: ObjectKind, name: &Name) -> Vec<Object> {
        if matches!(kind, ObjectKind::Schema | ObjectKind::Extension) {
            return vec![Object::Named(kind, TableName::new("", &name.name))];
        }
        let candidates = self.candidates(name);
        let known = self
            .catalog
            .schema
            .dependencies
            .iter()
            .filter_map(|edge| match &edge.on {
                Object::Named(of, known) if *of == kind && known.name == name.name => Some(known),
                _ => None,
            });
        let (on_path, elsewhere): (Vec<_>, Vec<_>) =
            known.cloned().partition(|known| candidates.contains(known));
        let elsewhere = elsewhere.into_iter().filter(|_| on_path.is_empty());
        let all = candidates.into_iter().chain(elsewhere);
        all.map(|name| Object::Named(kind, name)).collect()
    }

    pub(super) fn drop_object(&mut self, kind: ObjectKind, name: &Name) {
        self.cascade(self.objects_called(kind, name));
    }

    /// Dropping it by its new name reaches whatever the old name did.
    pub(super) fn rename_object(&mut self, kind: ObjectKind, from: &Name, to: &str) {
        for old in self.objects_called(kind, from) {
            if let Object::Named(_, TableName { schema, .. }) = &old {
                let on = Object::Named(kind, TableName::new(schema, to));
                let dependency = Dependency { dependent: old, on };
                self.catalog.schema.dependencies.push(dependency);
            }
        }
        match kind {
            ObjectKind::Function => self.catalog.rename_function(&from.name, to),
            ObjectKind::Type => self.catalog.rename_type(&from.name, to),
            ObjectKind::Schema | ObjectKind::Extension => {}
        }
    }

    /// Drops all that depends on `roots`, but not those themselves.
    pub(super) fn cascade(&mut self, roots: Vec<Object>) {
        let mut seen = BTreeSet::from_iter(roots.iter().cloned());
        let (mut pending, mut reached) = (roots, Vec::new());
        while let Some(object) = pending.pop() {
            for dependent in self.dependents(&object) {
                if seen.insert(dependent.clone()) {
                    pending.push(dependent.clone());
                    reached.push(dependent);
                }
            }
        }
        reached
            .iter()
            .for_each(|object| self.drop_dependent(object));
        let dependencies = &mut self.catalog.schema.dependencies;
        dependencies.retain(|edge| !seen.contains(&edge.on));
    }

    /// By the server's catalog, and by what the migration has made since.
    fn dependents(&self, object: &Object) -> Vec<Object> {
        let schema = &self.catalog.schema;
        let recorded = schema
            .dependencies
            .iter()
            .filter(|edge| match (object, &edge.on) {
                (Object::Table(table), Object::InTable(owner, ..)) => owner == table,
                (object, on) => object == on,
            });
        let mut found = Vec::from_iter(recorded.map(|edge| edge.dependent.clone()));
        for (name, table) in &schema.tables {
            let part = |part, member: &String| Object::InTable(name.clone(), part, member.clone());
            match object {
                Object::Table(dropped) if table.sources.contains(dropped) => {
                    found.push(Object::Table(name.clone()))
                }
                Object::Named(ObjectKind::Schema, dropped) if name.schema == dropped.name => {
                    found.push(Object::Table(name.clone()))
                }
                Object::Named(ObjectKind::Function, dropped) => {
                    let triggers = table.triggers.iter();
                    let using = triggers.filter(|trigger| trigger.function == dropped.name);
                    found.extend(using.map(|trigger| part(Part::Trigger, &trigger.name)));
                }
                Object::Named(ObjectKind::Type, dropped) => {
                    let using = table.columns.iter().filter(|(_, column)| {
                        column.data_type.contains(&dropped.name)
                            && ColumnType::from_text(Engine::Postgres, &column.data_type)
                                .is_some_and(|data_type| data_type.name == dropped.name)
                    });
                    found.extend(using.map(|(column, _)| part(Part::Column, column)));
                }
                _ => {}
            }
        }
        found
    }

    fn drop_dependent(&mut self, object: &Object) {
        let (Object::Table(table) | Object::InTable(table, ..)) = object else {
            return;
        };
        if !self.catalog.schema.tables.contains_key(table) {
            return;
        }
        self.lock_one(table, AccessExclusive, Role::Dependent);
        match object {
            Object::InTable(_, Part::Column, column) => self.drop_column(table, column, true),
            Object::InTable(_, Part::Index, index) => self.catalog.remove_index(table, index),
            Object::InTable(_, Part::Constraint, name) => self.drop_constraint(table, name, true),
            Object::InTable(_, Part::Trigger, name) => self.catalog.remove_trigger(table, name),
            Object::Table(_) => self.postgres_drop(table, true),
            _ => {}
        }
    }
}
