//! The statements that a PostgreSQL connection has prepared. Planning is most of what a quiet poll costs the server.

use std::hash::Hasher;

use fnv::{FnvHashMap, FnvHasher};

use super::query::{Query, QueryName};

/// Nothing is prepared until [`Prepared::allow`]: behind a pooler it would be left to other clients.
#[derive(Default)]
pub struct Prepared {
    is_allowed: bool,
    /// By query, its name on the server; `None` if the server would not prepare it.
    names: FnvHashMap<QueryName, Option<String>>,
}

impl Prepared {
    /// False if it was allowed already.
    pub fn allow(&mut self) -> bool {
        !std::mem::replace(&mut self.is_allowed, true)
    }

    /// The statement that prepares `query`, if that is worth it and has not been tried. It is taken to succeed.
    pub fn preparation(&mut self, query: &Query) -> Option<String> {
        if !self.is_allowed || !query.is_frequent || self.names.contains_key(&query.name) {
            return None;
        }
        let mut sql = String::new();
        query.with_parameters().write_to(&mut sql);
        // Named for its text: should a pooler have gone unnoticed, the name can mean nothing else there.
        let mut hash = FnvHasher::default();
        hash.write(sql.as_bytes());
        let name = format!("dbtriage_{:x}", hash.finish());
        let preparation = format!("PREPARE {name} AS {sql}");
        self.names.insert(query.name.clone(), Some(name));
        Some(preparation)
    }

    /// Has `query` sent whole from now on. False if it already was.
    pub fn give_up(&mut self, query: &Query) -> bool {
        self.names
            .get_mut(&query.name)
            .and_then(Option::take)
            .is_some()
    }

    pub fn write_to(&self, query: &Query, batch: &mut String) {
        let Some(Some(name)) = self.names.get(&query.name) else {
            return query.write_to(batch);
        };
        batch.extend(["EXECUTE ", name]);
        let mut is_first = true;
        for value in query.values() {
            batch.extend([if is_first { "(" } else { ", " }, value]);
            is_first = false;
        }
        batch.push_str(if is_first { ";" } else { ");" });
    }
}
