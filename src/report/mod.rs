//! What is known of one target after one poll. It never changes, and every output is made from it.

mod activity;
mod budget;
mod causes;
mod connections;
mod evidence;
mod finding;
mod involvement;
mod kind;
mod locks;
mod measures;
mod metric;
mod own;
mod replication;
mod session;
mod statements;
mod target_status;
mod tree;
pub mod tree_text;

use std::sync::Arc;
use std::time::SystemTime;

pub use self::activity::{ActiveSession, ActiveSessions, KeyedStatement, NO_NAME, SessionClass};
pub use self::budget::{Budget, BudgetLine};
pub use self::causes::{CauseLabels, Causes, Culprit, OpenCause};
pub use self::connections::{ApplicationConnections, Connections, PoolMeasures};
pub use self::evidence::{Blame, Evidence};
pub use self::finding::{Action, ActionKind, Finding, Findings};
pub use self::involvement::{Involvement, Occurred, Precedence, Queue, SessionKey, Stuck};
pub use self::kind::{CauseName, Kind, Level};
pub use self::locks::{Edge, Locks, UnseenHolder};
pub use self::measures::{
    Client, ClientMeasures, FindingLabels, LayerMeasures, Measures, OTHER, RootBlocker,
};
pub(crate) use self::metric::metrics;
pub use self::metric::{Metric, MetricType, Number, Reading};
pub use self::own::{Polling, Reloads};
pub use self::replication::{Link, LinkMeasures, LinkState, ServerNode, replication_tree};
pub use self::session::{Rollback, Session, Via};
pub use self::statements::{Leaders, RankedStatement, Rankings, StatementCounter, StatementReport};
pub use self::target_status::{TargetStatus, TargetStatuses};
pub use self::tree::{Awaited, Branch, blocking_tree};
use crate::config::Target;
use crate::sample::{ExportedRead, Outage, Role, Sample};

#[derive(Debug)]
pub struct Report {
    pub target: Arc<Target>,
    /// When the poll ended.
    pub polled: SystemTime,
    pub sample: Result<Arc<Sample>, Outage>,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub locks: Locks,
    pub measures: Measures,
    pub polling: Polling,
    /// The exporters' series first, and then those of the user's own queries.
    pub exported: Vec<Arc<ExportedRead>>,
}

impl Report {
    /// False too while the server does not answer.
    pub fn is_of_primary(&self) -> bool {
        (self.sample.as_ref()).is_ok_and(|sample| sample.server.role == Role::Primary)
    }
}
