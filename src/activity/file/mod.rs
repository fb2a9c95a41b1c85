//! `activity.db`, a SQLite file beside the incidents' store.

mod append;
mod read;
mod upkeep;

pub use self::append::{Additions, Entry, append};
pub use self::read::{answer, peaks};
pub use self::upkeep::{compact, expire, keep_within};
use crate::config::Settings;
use crate::store::{Store, sql};

const NAME: &str = "activity.db";

/// A migration that has been released never changes; add another.
const MIGRATIONS: &[&str] = &[sql!("activity/migrations/1_blocks")];

pub fn store(settings: &Settings) -> Store {
    Store::beside(settings, NAME, MIGRATIONS)
}

/// Polls and pages each have one thread, which work on blocks would hold up.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> sqlx::Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| std::io::Error::from(error).into())
}
