//! The facts that follow from comparing a table before and after an `ALTER TABLE`, as the server does.

use std::collections::BTreeSet;

use super::mysql_rules::Fact::{self, *};
use crate::preflight::command::Place;
use crate::sample::schema::{Column, Index, IndexKind, RowFormat, Table};

/// The order of a table's columns, as a statement changes it.
#[derive(Default)]
pub struct Order {
    before: Vec<Slot>,
    now: Vec<Slot>,
}

#[derive(Clone)]
struct Slot {
    name: String,
    is_virtual: bool,
    /// Its place before the statement; `None` if it is new.
    was: Option<usize>,
}

impl Order {
    pub fn of(table: &Table) -> Self {
        let mut columns = Vec::from_iter(&table.columns);
        columns.sort_by_key(|(_, column)| column.position);
        let visible = columns
            .into_iter()
            .map(|(name, column)| (name.clone(), column.is_virtual()));
        let slots = visible.chain(hidden_columns(table).map(|name| (name, true)));
        let slot = |(place, (name, is_virtual))| Slot {
            name,
            is_virtual,
            was: Some(place),
        };
        let before: Vec<_> = slots.enumerate().map(slot).collect();
        let now = before
            .iter()
            .filter(|slot| table.columns.contains_key(&slot.name));
        Self {
            now: now.cloned().collect(),
            before,
        }
    }

    pub fn add(&mut self, name: &str, is_virtual: bool, place: Option<&Place>) {
        let name = name.to_owned();
        self.insert(
            Slot {
                name,
                is_virtual,
                was: None,
            },
            place,
            self.now.len(),
        );
    }

    pub fn remove(&mut self, name: &str) {
        self.now.retain(|slot| slot.name != name);
    }

    pub fn change(&mut self, from: &str, to: &str, place: Option<&Place>) {
        if let Some(at) = self.now.iter().position(|slot| slot.name == from) {
            let slot = Slot {
                name: to.to_owned(),
                ..self.now.remove(at)
            };
            self.insert(slot, place, at);
        }
    }

    fn insert(&mut self, slot: Slot, place: Option<&Place>, otherwise: usize) {
        let at = match place {
            Some(Place::First) => Some(0),
            Some(Place::After(name)) => {
                (self.now.iter().position(|slot| slot.name == *name)).map(|at| at + 1)
            }
            None => None,
        };
        self.now.insert(at.unwrap_or(otherwise), slot);
    }

    pub fn is_new(&self, name: &str) -> bool {
        (self.now.iter()).any(|slot| slot.name == name && slot.was.is_none())
    }

    fn shifts(&self, name: &str) -> bool {
        let was = self.before.iter().position(|slot| slot.name == name);
        (self.now.iter().position(|slot| slot.was == was)).is_some_and(|now| {
            // A new virtual column counts even where it takes the place of a dropped one.
            let is_new_virtual = |slot: &Slot| slot.is_virtual && slot.was.is_none();
            Some(now) != was || self.now[..now].iter().any(is_new_virtual)
        })
    }

    pub fn write_to(&self, table: &mut Table) {
        for (position, slot) in self.now.iter().enumerate() {
            if let Some(column) = table.columns.get_mut(&slot.name) {
                column.position = position;
            }
        }
    }

    /// `kept_hidden` says, of each index on an expression that the table has now, what it was called before.
    fn facts(&self, kept_hidden: &[Option<String>]) -> [(Fact, bool); 8] {
        let hidden = kept_hidden.iter().map(|name| Slot {
            name: String::new(),
            is_virtual: true,
            was: (self.before.iter()).position(|slot| Some(&slot.name) == name.as_ref()),
        });
        let after = Vec::from_iter(self.now.iter().cloned().chain(hidden));
        let old_places = |is_virtual| {
            let slots = after.iter().filter(|slot| slot.is_virtual == is_virtual);
            Vec::from_iter(slots.map(|slot| slot.was))
        };
        let (stored, virtuals) = (old_places(false), old_places(true));
        let drops = |is_virtual, kept: &[Option<usize>]| {
            (self.before.iter())
                .any(|slot| slot.is_virtual == is_virtual && !kept.contains(&slot.was))
        };
        let inserts = |places: &[Option<usize>]| !places.is_sorted_by_key(Option::is_none);
        let moves = |places: &[Option<usize>]| !places.iter().flatten().is_sorted();
        let is_shifted =
            |(at, slot): (usize, &Slot)| slot.is_virtual && slot.was.is_some_and(|was| was != at);
        [
            (AddsColumn, stored.contains(&None)),
            (InsertsColumn, inserts(&stored)),
            (DropsColumn, drops(false, &stored)),
            (MovesColumn, moves(&stored)),
            (AddsVirtual, virtuals.contains(&None)),
            (DropsVirtual, drops(true, &virtuals)),
            (ShiftsVirtual, after.iter().enumerate().any(is_shifted)),
            (ReordersVirtual, inserts(&virtuals) || moves(&virtuals)),
        ]
    }
}

fn hidden_name(index: &str) -> String {
    format!("\0{index}")
}

/// They follow all others.
fn hidden_columns(table: &Table) -> impl Iterator<Item = String> {
    let computed = table.indexes.iter().filter(|index| index.computed);
    computed.map(|index| hidden_name(&index.name))
}

/// The key by which InnoDB orders the rows: without a primary key, the first unique one that could be it.
fn clustered_key(table: &Table) -> Option<&Index> {
    let can_be_key = |column: &Column| column.not_null && !column.is_virtual();
    let stands_in = |index: &&Index| {
        index.kind == IndexKind::Unique
            && !index.computed
            && !index.prefixed
            && (index.columns.iter()).all(|name| table.columns.get(name).is_some_and(can_be_key))
    };
    let primary = (table.indexes.iter()).find(|index| index.kind == IndexKind::Primary);
    primary.or_else(|| table.indexes.iter().find(stands_in))
}

fn indexes_virtual(table: &Table) -> bool {
    let is_virtual = |name: &String| table.columns.get(name).is_some_and(Column::is_virtual);
    (table.indexes.iter()).any(|index| index.computed || index.columns.iter().any(is_virtual))
}

/// `kept` gives, for each of the indexes that `after` has, its name in `before`.
pub fn facts(
    before: &Table,
    after: &Table,
    order: &Order,
    kept: &[Option<String>],
) -> BTreeSet<Fact> {
    let count = |table: &Table, kind| {
        table
            .indexes
            .iter()
            .filter(|index| index.kind == kind)
            .count()
    };
    let computed = after
        .indexes
        .iter()
        .zip(kept)
        .filter(|(index, _)| index.computed);
    let kept_hidden = Vec::from_iter(computed.map(|(_, name)| name.as_deref().map(hidden_name)));
    let is_stored = |column: &Column| column.generated.is_some() && !column.is_virtual();
    let counter = (before.columns.iter()).find(|(_, column)| column.auto_increment == Some(true));
    let (old_key, new_key) = (clustered_key(before), clustered_key(after));
    let mut indexes = after.indexes.iter().zip(kept);
    let new_key_was = indexes.find(|(index, _)| new_key.is_some_and(|key| key.name == index.name));
    let new_key_was = new_key_was.and_then(|(_, was)| was.as_ref());
    let keeps_key = old_key.is_some_and(|key| Some(&key.name) == new_key_was);
    let of_table = [
        (HadFulltext, count(before, IndexKind::Fulltext) > 0),
        (HasFulltext, count(after, IndexKind::Fulltext) > 0),
        (HasSeveralFulltext, count(after, IndexKind::Fulltext) > 1),
        (
            HasDocumentIds,
            before.has_document_ids || count(before, IndexKind::Fulltext) > 0,
        ),
        (HasSpatial, count(after, IndexKind::Spatial) > 0),
        (HadIndexedVirtual, indexes_virtual(before)),
        (HasIndexedVirtual, indexes_virtual(after)),
        (HadStoredGenerated, before.columns.values().any(is_stored)),
        (
            HadComputedIndex,
            before.indexes.iter().any(|index| index.computed),
        ),
        (
            ShiftsCounter,
            counter.is_some_and(|(name, _)| order.shifts(name)),
        ),
        (Compressed, before.row_format == RowFormat::Compressed),
        (DropsPrimaryKey, old_key.is_some() && !keeps_key),
        (
            AddsPrimaryKey,
            new_key.is_some() && (old_key.is_none() || new_key_was.is_none()),
        ),
    ];
    let all = of_table.into_iter().chain(order.facts(&kept_hidden));
    all.filter_map(|(fact, holds)| holds.then_some(fact))
        .collect()
}
