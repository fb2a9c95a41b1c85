//! Rows that are served as they are: the series of the usual exporters, and of a user's own queries.

mod built_in;
mod custom;
mod layout;
mod mysql;
mod pairs;
mod pgbouncer;
mod postgres;
mod scheduler;
mod tables;
mod values;

pub use self::custom::faults as custom_query_faults;
pub use self::scheduler::{Dated, Queries, SeriesScheduler};

/// Of any one built-in read.
const MAX_ROWS: usize = 5000;
const MAX_TABLES: usize = 1000;
