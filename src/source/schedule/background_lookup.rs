//! A look-up that the fast poll sends to the slow connection and does not wait long for.

use std::time::Duration;

use tokio::task::JoinSet;

/// Enough for a login and one small read, and well short of the poll's deadline.
pub const TIMEOUT: Duration = Duration::from_millis(750);

/// At most one is under way; dropping it ends it.
pub struct BackgroundLookup<T>(JoinSet<T>);

impl<T> Default for BackgroundLookup<T> {
    fn default() -> Self {
        Self(JoinSet::new())
    }
}

impl<T: Send + 'static> BackgroundLookup<T> {
    pub fn is_under_way(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn start(&mut self, work: impl Future<Output = T> + Send + 'static) {
        if !self.is_under_way() {
            self.0.spawn(work);
        }
    }

    pub fn result(&mut self) -> Option<T> {
        self.0.try_join_next()?.ok()
    }

    /// If this gives up, a later poll finds the result.
    pub async fn result_within(&mut self, timeout: Duration) -> Option<T> {
        tokio::time::timeout(timeout, self.0.join_next())
            .await
            .ok()??
            .ok()
    }
}
