//! Notices that a target's name has moved to another server, which a long-lived connection never would.
//!
//! The slow connection logs in anew now and then. The fast one follows only once that has reached another server,
//! so it never gives up its slot on a guess.

use tokio::time::Instant;

use crate::sample::{Role, Sample};
use crate::source::SlowConnection;

const SLOW_INTERVALS_BETWEEN_CHECKS: u32 = 10;

#[derive(Default)]
pub struct NameCheck {
    latest: Option<(String, Role)>,
    checked_at: Option<Instant>,
    followed_at: Option<Instant>,
}

impl NameCheck {
    /// Call with each sample. `true` if the fast connection should log in anew.
    pub fn finds_it_moved(&mut self, sample: &Sample, slow_connection: &SlowConnection) -> bool {
        let period =
            slow_connection.target().settings.slow_interval * SLOW_INTERVALS_BETWEEN_CHECKS;
        let server = &sample.server;
        let has_changed = self
            .latest
            .replace((server.identity.clone(), server.role))
            .is_some_and(|(identity, role)| identity != server.identity || role != server.role);
        let is_due = self.checked_at.get_or_insert_with(Instant::now).elapsed() >= period;
        let reached = slow_connection.take_server_reached();
        if has_changed || (is_due && sample.has_spare_slots()) {
            self.checked_at = Some(Instant::now());
            slow_connection.renew();
            return false;
        }
        // A load-balanced name would otherwise send us to and fro with each slow read.
        let follows = reached.is_some_and(|identity| identity != server.identity)
            && self.followed_at.is_none_or(|at| at.elapsed() >= period);
        if follows {
            self.followed_at = Some(Instant::now());
        }
        follows
    }
}
