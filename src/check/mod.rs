//! What `dbtriage check` says of one target.

pub mod budget_text;
mod exported;
mod lines;
pub mod text;

use serde::Serialize;

pub use self::exported::of_custom_gap;
pub use self::lines::checklist;
use crate::report::{Action, Budget};

#[derive(Debug, Serialize)]
pub struct Checklist {
    pub target: String,
    /// In the order of [`Subject`]; a subject with several gaps has a line for each.
    pub checks: Vec<Check>,
    pub budget: Option<Budget>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub subject: Subject,
    pub status: Status,
    pub summary: String,
    pub remedy: Option<String>,
    /// Server options as `name=value`, which take effect at the next start.
    pub start_options: Vec<String>,
    pub actions: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Subject {
    Login,
    Tls,
    Version,
    Privileges,
    Instruments,
    Extensions,
    /// Only a pooler has this one.
    Pooling,
    SafetyNets,
    Budget,
    /// Only with `exporter_metrics`.
    Exporter,
    /// Only with `custom_queries`.
    Queries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ok,
    Info,
    Warning,
    /// The target could not be checked.
    Failed,
}
