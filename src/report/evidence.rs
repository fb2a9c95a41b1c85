//! What a finding rests on. Each diagnosis writes a type of its own, and a reader asks for that type. In between it
//! is kept as JSON, so that the evidence of a stored incident stays whole whichever release wrote it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence(Value);

impl Evidence {
    pub fn of(typed: impl Serialize) -> Self {
        Self(serde_json::to_value(typed).unwrap_or_default())
    }

    pub fn none() -> Self {
        Self(Value::Object(Default::default()))
    }

    /// `None` if it is of another type.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        T::deserialize(&self.0).ok()
    }

    /// For showing all of it, whatever its type.
    pub fn as_json(&self) -> &Value {
        &self.0
    }
}

/// The part that the evidence of several diagnoses shares.
#[derive(Default, Serialize, Deserialize)]
pub struct Blame {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiters: Option<usize>,
    /// Whether the first culprit is a guess.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred: Option<bool>,
}

impl Blame {
    pub fn new(waiters: impl Into<Option<usize>>, inferred: impl Into<Option<bool>>) -> Self {
        let (waiters, inferred) = (waiters.into(), inferred.into());
        Self { waiters, inferred }
    }
}
