//! Real servers, client sessions and the real `dbtriage` binary, for the drills, the demo and the benchmarks.
//!
//! ```ignore
//! drill!(names_the_row_holder, all);
//! async fn names_the_row_holder(server: &Server) {
//!     server.create_orders().await;
//!     let daemon = Daemon::watch(server).await;
//!     let mut holder = server.session("checkout").await;
//!     holder.run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1").await;
//!     let mut waiter = server.session("refunds").await;
//!     waiter.start_blocked("UPDATE orders SET total = 2 WHERE id = 1").await;
//!     let finding = daemon.finding("row_lock_queue").await;
//!     assert_eq!(finding["culprits"][0]["id"], holder.id());
//! }
//! ```
//!
//! A [`Pair`] is a primary and its replica, on any kind of server:
//!
//! ```ignore
//! drill_by_kind!(a_commit_waits, all);
//! async fn a_commit_waits(kind: Kind) {
//!     let mut pair = Pair::synchronous(kind).await; // or Pair::start, or Pair::of(two builders)
//!     pair.primary.create_orders().await;
//!     let daemon = Daemon::start(&pair.config()).await; // the targets PRIMARY and REPLICA, in one cluster
//!     pair.replica.stop().await;
//!     let mut writer = pair.primary.session("checkout").await;
//!     writer.start("UPDATE orders SET total = 1");
//!     pair.primary.until_awaiting_replica(&writer).await;
//!     pair.replica.start_again().await;
//!     pair.until_caught_up().await; // fails if replication has stopped
//!     let successor = pair.replica.promote().await;
//! }
//! ```
//!
//! `Replica::builder().name("reports").slot().follow(&server)` adds one to a running server: see [`ReplicaBuilder`].
//! [`Kind::spell`] words a statement on replication for MySQL 5.7 and MariaDB. [`Server::dump`] and
//! [`Server::base_backup`] are the backup programs, logged in.
//!
//! Everything panics on failure, unless its name starts with `try_`. [`programs`] installs what is lacking.

// Each binary that includes the harness uses a different part of it.
#![allow(dead_code, unused_imports, unused_macros)]

mod alertmanager;
mod aurora;
mod backup;
pub mod browser;
mod command;
mod config;
mod daemon;
mod drill;
mod exporter;
mod http;
mod kind;
mod load;
pub mod meters;
mod metrics;
mod mysql;
mod past;
mod pgbench;
mod pgbouncer;
mod pile_up;
mod pool;
mod port;
mod postgres;
mod process;
pub mod programs;
mod prometheus;
mod proxy;
mod quantiles;
mod recordings;
mod replica;
mod samples;
mod server;
mod session;
mod sysbench;
mod template;
mod tls;
mod wait;
pub mod watchdog;

pub use alertmanager::Alertmanager;
pub use aurora::Aurora;
pub use command::{Outcome, dbtriage, outcome_of, run_dbtriage};
pub use config::{Config, TARGET};
pub use daemon::{Daemon, culprit_ids};
pub use drill::block_on;
pub(crate) use drill::{drill, drill_by_kind, for_each_kind};
pub use exporter::Exporter;
pub use http::{Reply, try_get};
pub use kind::{Engine, Kind};
pub use load::{Repeaters, hold_many_locks, idle_after_long_statements};
pub use metrics::{Metrics, Series};
pub use past::stage_a_past;
pub use pgbench::Pgbench;
pub use pgbouncer::{POOLER, PgBouncer};
pub use pile_up::PileUp;
pub use pool::Lease;
pub use port::Port;
pub use process::{Folder, Process, run_to_end, unprivileged};
pub use prometheus::Prometheus;
pub use proxy::{Fault, Proxy};
pub use quantiles::{median, quantile};
pub use recordings::recording;
pub use replica::{PRIMARY, Pair, REPLICA, REPLICATION_USER, Replica, ReplicaBuilder};
pub use server::{APP_PASSWORD, APP_USER, MONITOR_PASSWORD, MONITOR_USER, Server, ServerBuilder};
pub use session::{Login, Rows, Session, SqlError};
pub use sysbench::Sysbench;
pub use tls::Certificates;
pub use wait::{PATIENCE, ensure, eventually, eventually_within};
