//! The server's catalog, with the file's earlier statements applied to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use crate::preflight::command::Routine;
use crate::preflight::forecast::Origin;
use crate::sample::Engine;
use crate::sample::schema::{ForeignKey, Index, Object, Part, Schema, Table, TableKind, TableName};

/// Searched before any other. On MySQL too a temporary table hides a lasting one.
pub const TEMPORARY_SCHEMA: &str = "pg_temp";

static UNKNOWN_TABLE: LazyLock<Table> = LazyLock::new(Table::default);

#[derive(Clone)]
pub struct Catalog {
    pub schema: Schema,
    /// For the tables that the file has made or renamed.
    origins: BTreeMap<TableName, Origin>,
    /// Names that live tables have given up, and that applications go on using.
    vacated: BTreeSet<TableName>,
    /// Those that have or had partitions or heirs, so that the others need no search.
    parents: BTreeSet<TableName>,
    pub routines: BTreeMap<String, Vec<Routine>>,
}

impl Catalog {
    pub fn new(schema: Schema, routines: BTreeMap<String, Vec<Routine>>) -> Self {
        let parents = schema.tables.values().flat_map(|table| &table.parents);
        Self {
            parents: parents.cloned().collect(),
            routines,
            schema,
            origins: BTreeMap::new(),
            vacated: BTreeSet::new(),
        }
    }

    pub fn table(&self, table: &TableName) -> &Table {
        self.schema.tables.get(table).unwrap_or(&UNKNOWN_TABLE)
    }

    pub fn table_mut(&mut self, table: &TableName) -> &mut Table {
        self.schema.tables.entry(table.clone()).or_default()
    }

    pub fn origin(&self, table: &TableName) -> Origin {
        match self.origins.get(table) {
            Some(origin) => origin.clone(),
            None if self.schema.tables.contains_key(table) => Origin::Live(table.clone()),
            None => Origin::Absent,
        }
    }

    pub fn is_live(&self, table: &TableName) -> bool {
        matches!(self.origin(table), Origin::Live(_))
    }

    /// Whether any schema has a table of this name, or had one that the migration dropped or renamed.
    pub fn has_had(&self, name: &str) -> bool {
        let mut tables = self.schema.tables.keys().chain(&self.vacated);
        tables.any(|table| table.name == name)
    }

    pub fn add_parent(&mut self, table: &TableName, parent: &TableName) {
        self.parents.insert(parent.clone());
        self.table_mut(table).parents.push(parent.clone());
    }

    /// The table, then its partitions and inheriting tables at any depth.
    pub fn family(&self, table: &TableName) -> Vec<TableName> {
        closure(table, |parent| {
            if !self.parents.contains(parent) {
                return Vec::new();
            }
            let tables = self.schema.tables.iter();
            let children = tables.filter(|(_, child)| child.parents.contains(parent));
            children.map(|(name, _)| name.clone()).collect()
        })
    }

    pub fn descendants(&self, table: &TableName) -> Vec<TableName> {
        self.family(table).split_off(1)
    }

    /// The table, and if it is a view, all that a query on it reads.
    pub fn through_views(&self, table: &TableName) -> Vec<TableName> {
        closure(table, |name| match self.table(name) {
            view if view.kind == TableKind::View => view.sources.clone(),
            _ => Vec::new(),
        })
    }

    /// A view whose sources cannot be seen stands for them.
    pub fn has_rows(&self, table: &TableName) -> bool {
        let found = self.table(table);
        found.kind != TableKind::Sequence
            && (found.kind != TableKind::View || found.sources.is_empty())
    }

    pub fn is_measured(&self, table: &TableName) -> bool {
        self.family(table).iter().all(|name| {
            self.table(name).is_measured || self.origin(name) == Origin::New { loaded: false }
        })
    }

    pub fn default_partition(&self, table: &TableName) -> Option<TableName> {
        let mut tables = self.schema.tables.iter();
        tables
            .find(|(_, child)| child.is_default_partition && child.parents.contains(table))
            .map(|(name, _)| name.clone())
    }

    /// Bytes and rows, partitions included.
    pub fn size(&self, table: &TableName) -> (Option<u64>, Option<u64>) {
        let family = self.family(table);
        let total = |part: fn(&Table) -> Option<u64>| {
            family
                .iter()
                .filter_map(|name| part(self.table(name)))
                .reduce(u64::saturating_add)
        };
        (total(|table| table.bytes), total(|table| table.rows))
    }

    pub fn keys_from(&self, child: &TableName) -> Vec<ForeignKey> {
        self.schema
            .foreign_keys
            .iter()
            .filter(|key| key.child == *child)
            .cloned()
            .collect()
    }

    pub fn keys_to(&self, parent: &TableName) -> Vec<ForeignKey> {
        self.schema
            .foreign_keys
            .iter()
            .filter(|key| key.parent == *parent)
            .cloned()
            .collect()
    }

    pub fn foreign_key(&self, child: &TableName, name: &str) -> Option<ForeignKey> {
        self.keys_from(child)
            .into_iter()
            .find(|key| key.name == name)
    }

    pub fn index(&self, table: &TableName, name: &str) -> Option<&Index> {
        self.table(table)
            .indexes
            .iter()
            .find(|index| index.name == name)
    }

    /// The table of a PostgreSQL index, which lives in the same schema.
    pub fn indexed_by(&self, index: &TableName) -> Option<TableName> {
        let mut tables = self.schema.tables.keys();
        tables
            .find(|table| table.schema == index.schema && self.index(table, &index.name).is_some())
            .cloned()
    }

    pub fn indexes_on(&self, table: &TableName, column: &str) -> Vec<&Index> {
        self.table(table)
            .indexes
            .iter()
            .filter(|index| index.columns.iter().any(|name| name == column))
            .collect()
    }

    pub fn create(&mut self, table: &TableName, kind: TableKind, like: Option<&TableName>) {
        let like = like
            .map(|like| self.table(like).clone())
            .unwrap_or_default();
        let made =
            if self.schema.server.flavor.engine() == Engine::Postgres || like.columns.is_empty() {
                Table {
                    kind,
                    columns: like.columns,
                    ..Table::default()
                }
            } else {
                Table {
                    bytes: None,
                    rows: None,
                    is_measured: false,
                    row_versions: 0,
                    triggers: Vec::new(),
                    ..like
                }
            };
        self.schema.tables.insert(table.clone(), made);
        self.origins
            .insert(table.clone(), Origin::New { loaded: false });
    }

    /// A branch that replaces a live table may not run.
    pub fn keep_in_use(&mut self, table: &TableName) {
        if self.vacated.contains(table) {
            self.origins.remove(table);
        }
    }

    /// It gets any number of rows, so its size is no longer known.
    pub fn mark_loaded(&mut self, table: &TableName) {
        for member in self.family(table) {
            if let Some(Origin::New { loaded }) = self.origins.get_mut(&member) {
                *loaded = true;
            }
            if let Some(member) = self.schema.tables.get_mut(&member) {
                member.is_measured = false;
            }
        }
    }

    pub fn redefine_view(&mut self, view: &TableName, sources: Vec<TableName>) {
        self.table_mut(view).sources = sources;
        (self.schema.dependencies).retain(|edge| table_of(&edge.dependent) != Some(view));
    }

    /// A function without arguments replaces its namesake. Others may be overloads, and all are taken to run.
    pub fn add_routine(&mut self, name: &str, routine: Routine) {
        let routines = self.routines.entry(name.to_owned()).or_default();
        routines.retain(|old| {
            old.has_arguments || routine.has_arguments || old.schema != routine.schema
        });
        routines.push(routine);
    }

    pub fn rename_function(&mut self, from: &str, to: &str) {
        if let Some(function) = self.schema.functions.get(from).cloned() {
            self.schema.functions.insert(to.to_owned(), function);
        }
        let routines = self.routines.get(from).cloned().unwrap_or_default();
        self.routines
            .entry(to.to_owned())
            .or_default()
            .extend(routines);
        let triggers = self
            .schema
            .tables
            .values_mut()
            .flat_map(|table| &mut table.triggers);
        for trigger in triggers.filter(|trigger| trigger.function == from) {
            to.clone_into(&mut trigger.function);
        }
    }

    pub fn remove_trigger(&mut self, table: &TableName, name: &str) {
        for member in self.family(table) {
            (self.table_mut(&member).triggers).retain(|trigger| trigger.name != name);
            self.forget_dependencies(&member, Part::Trigger, name);
        }
    }

    /// What that part of the table depended on, it no longer does.
    pub fn forget_dependencies(&mut self, table: &TableName, part: Part, name: &str) {
        let object = Object::InTable(table.clone(), part, name.to_owned());
        (self.schema.dependencies).retain(|edge| edge.dependent != object);
    }

    pub(super) fn objects_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        let edges = self.schema.dependencies.iter_mut();
        edges.flat_map(|edge| [&mut edge.dependent, &mut edge.on])
    }

    fn vacate(&mut self, table: &TableName) {
        if self.is_live(table) {
            self.vacated.insert(table.clone());
        }
        self.origins.remove(table);
    }

    pub fn remove(&mut self, table: &TableName) {
        self.vacate(table);
        self.schema.tables.remove(table);
        (self.schema.dependencies).retain(|edge| table_of(&edge.dependent) != Some(table));
        self.schema
            .foreign_keys
            .retain(|key| key.child != *table && key.parent != *table);
    }

    pub fn rename(&mut self, from: &TableName, to: &TableName) {
        let origin = match self.origin(from) {
            // A filled table that takes a live one's place is in use from then on.
            Origin::New { loaded: true } if self.vacated.contains(to) => Origin::Live(to.clone()),
            origin => origin,
        };
        self.vacate(from);
        self.origins.insert(to.clone(), origin);
        if self.parents.contains(from) {
            self.parents.insert(to.clone());
        }
        for object in self.objects_mut() {
            if let Object::Table(table) | Object::InTable(table, ..) = object
                && table == from
            {
                to.clone_into(table);
            }
        }
        let table = self.schema.tables.remove(from).unwrap_or_default();
        self.schema.tables.insert(to.clone(), table);
        let in_keys = self
            .schema
            .foreign_keys
            .iter_mut()
            .flat_map(|key| [&mut key.child, &mut key.parent]);
        // MySQL's views keep the names that they were written with.
        let views_follow = self.schema.server.flavor.engine() == Engine::Postgres;
        let as_parent = self.schema.tables.values_mut().flat_map(|table| {
            let sources = table.sources.iter_mut().filter(|_| views_follow);
            table.parents.iter_mut().chain(sources)
        });
        in_keys
            .chain(as_parent)
            .filter(|name| *name == from)
            .for_each(|name| *name = to.clone());
    }
}

fn table_of(object: &Object) -> Option<&TableName> {
    match object {
        Object::Table(table) | Object::InTable(table, ..) => Some(table),
        _ => None,
    }
}

/// `start`, and all that `next` leads to from it.
fn closure(start: &TableName, next: impl Fn(&TableName) -> Vec<TableName>) -> Vec<TableName> {
    let (mut found, mut seen) = (vec![start.clone()], BTreeSet::new());
    let mut done = 0;
    while let Some(more) = found.get(done).map(&next) {
        let is_new = |name: &TableName| name != start && seen.insert(name.clone());
        found.extend(more.into_iter().filter(is_new));
        done += 1;
    }
    found
}
