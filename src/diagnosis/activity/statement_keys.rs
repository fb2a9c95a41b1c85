//! Gives a session's statement its key: the id that it has in the rankings, or else one from its text.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use fnv::{FnvHashMap, FnvHashSet};

use crate::report::KeyedStatement;
use crate::sample::{Sample, Session, StatementId};
use crate::sql_text::{Shape, StatementText, TextPolicy};

/// Past these, all are forgotten and learnt again.
const MAX_TEXTS: usize = 1000;
const MAX_IDS: usize = 10_000;

#[derive(Default)]
pub struct StatementKeys {
    by_key: FnvHashMap<StatementId, Arc<KeyedStatement>>,
    /// By the key that a text gives.
    ranked_as: FnvHashMap<StatementId, StatementId>,
    learnt: Vec<(StatementId, StatementId)>,
    read_from_rankings: FnvHashSet<StatementId>,
    /// This poll's and the one before's: a crowd or a long statement is masked once.
    shapes: [HashMap<StatementText, Arc<Shape>>; 2],
}

fn key_from_text(database: &str, shape: &Shape) -> StatementId {
    StatementId::of(database, &format!("text {:x}", shape.hash))
}

/// The server shows a whole batch beside the id of one of its statements. Such a text stands only until a shorter comes.
fn is_batch(statement: &KeyedStatement) -> bool {
    statement
        .text
        .as_ref()
        .is_some_and(|text| text.contains("; "))
}

impl StatementKeys {
    /// Call once a poll, before [`Self::of`].
    pub fn advance(&mut self, sample: &Sample) {
        self.shapes = [HashMap::new(), std::mem::take(&mut self.shapes[0])];
        if self.by_key.len() > MAX_TEXTS {
            self.by_key.clear();
        }
        if self.ranked_as.len().max(self.read_from_rankings.len()) > MAX_IDS {
            self.ranked_as.clear();
            self.read_from_rankings.clear();
        }
        for one in &sample.digested {
            self.learn(key_from_text(&one.database, &one.text.shape()), one.id);
        }
        for (id, details) in sample.slow.statements.iter().flat_map(|all| &all.details) {
            if let Some(text) = &details.text
                && self.read_from_rankings.insert(*id)
            {
                self.learn(key_from_text(&details.database, &text.shape()), *id);
            }
        }
    }

    pub fn of(&mut self, session: &Session, policy: TextPolicy) -> Option<Arc<KeyedStatement>> {
        let text = session.statement.as_ref()?;
        if let Some(known) = session.statement_id.and_then(|id| self.by_key.get(&id))
            && !is_batch(known)
        {
            return Some(Arc::clone(known));
        }
        let [shapes, earlier] = &mut self.shapes;
        let shape = Arc::clone(shapes.entry(text.clone()).or_insert_with(|| {
            earlier
                .remove(text)
                .unwrap_or_else(|| Arc::new(text.shape()))
        }));
        let from_text = key_from_text(&session.database, &shape);
        // PostgreSQL has no id for a statement that it still parses, as when that waits for a table's lock.
        if let Some(id) = session.statement_id
            && self.ranked_as.insert(from_text, id) != Some(id)
        {
            self.learnt.push((from_text, id));
        }
        let key = *self.ranked_as.get(&from_text).unwrap_or(&from_text);
        let fresh = || {
            let text = (policy != TextPolicy::None).then(|| shape.masked.clone());
            Arc::new(KeyedStatement { key, text })
        };
        let keyed = self.by_key.entry(key).or_insert_with(fresh);
        if is_batch(keyed) && Some(shape.masked.len()) < keyed.text.as_ref().map(String::len) {
            *keyed = fresh();
        }
        Some(Arc::clone(keyed))
    }

    pub fn take_learnt(&mut self) -> Vec<(StatementId, StatementId)> {
        std::mem::take(&mut self.learnt)
    }

    /// Of several ids for one text the first stays, so that its key does not flap.
    fn learn(&mut self, from_text: StatementId, id: StatementId) {
        if let Entry::Vacant(unknown) = self.ranked_as.entry(from_text) {
            unknown.insert(id);
            self.learnt.push((from_text, id));
        }
    }
}
