//! What alerts go by: the findings that are no symptom of another, and for how long each has been open.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::{Kind, Level};
use crate::sample::SessionState;

/// A kind and an object.
pub type CauseLabels = (Kind, String);

#[derive(Clone, Debug, Default)]
pub struct Causes {
    pub open: BTreeMap<CauseLabels, OpenCause>,
    /// For how long each was critical, of those that have lately ceased to be.
    pub ended_critical_seconds: BTreeMap<CauseLabels, f64>,
}

#[derive(Clone, Debug, Default)]
pub struct OpenCause {
    /// At that level or worse. `info` is there only while that is its level.
    pub seconds: BTreeMap<Level, f64>,
    pub stuck_sessions: usize,
    pub culprit: Option<Culprit>,
}

#[derive(Clone, Debug)]
pub struct Culprit {
    /// `None` for a prepared transaction or a slot.
    pub connection_id: Option<u64>,
    pub target: CompactString,
    pub application: String,
    pub user: CompactString,
    pub state: SessionState,
}
