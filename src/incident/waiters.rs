//! How many wait, by what for. Every poll of every target keeps one for a minute, so it allocates nothing.

use serde::{Deserialize, Serialize};

use crate::report::Queue;
use crate::sample::Layer;

/// What could not be seen is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiters {
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advisory: Option<u32>,
    /// For a server connection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pooler: Option<u32>,
    /// For a replica's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<u32>,
}

impl Waiters {
    pub fn none_in(layers: impl IntoIterator<Item = Layer>, is_pooler: bool) -> Self {
        let mut waiters = Self {
            pooler: is_pooler.then_some(0),
            ..Self::default()
        };
        for layer in layers {
            *waiters.count_of(layer) = Some(0);
        }
        waiters
    }

    pub fn of(mut self, layer: Layer) -> Option<u32> {
        *self.count_of(layer)
    }

    /// `None` if nothing could be seen.
    pub fn total(self) -> Option<usize> {
        let counts = [
            self.metadata,
            self.row,
            self.advisory,
            self.pooler,
            self.commit,
        ];
        counts
            .into_iter()
            .flatten()
            .map(|count| count as usize)
            .reduce(usize::saturating_add)
    }

    pub(super) fn add(&mut self, queue: &Queue, waiters: u32) {
        let count = match queue {
            Queue::Lock(layer, _) => self.count_of(*layer),
            Queue::Pooler(..) => &mut self.pooler,
            Queue::Commit => &mut self.commit,
        };
        *count = Some(count.unwrap_or(0).saturating_add(waiters));
    }

    fn count_of(&mut self, layer: Layer) -> &mut Option<u32> {
        match layer {
            Layer::Metadata => &mut self.metadata,
            Layer::Row => &mut self.row,
            Layer::Advisory => &mut self.advisory,
        }
    }
}
