//! Watches PostgreSQL and MySQL and says what is wrong, who causes it and what to run.
//!
//! Data flows one way: [`source`] reads a [`sample`], [`signal`] turns it into a [`report`], and
//! [`metrics`], [`web`] and [`cli`] show that. [`poll`] keeps it moving, and [`store`] keeps what must last.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

pub mod activity;
pub mod check;
pub mod cli;
pub mod config;
pub mod crypto;
pub mod diagnosis;
pub mod environment;
pub mod human;
pub mod incident;
mod kinds;
pub mod metrics;
mod names;
pub mod poll;
pub mod preflight;
pub mod quote;
pub mod report;
pub mod sample;
pub mod source;
pub mod sql_text;
pub mod store;
mod terminal;
pub mod web;

/// What the diagnoses and metrics have declared, for reading a config file.
pub fn declared() -> config::Declared {
    let thresholds = diagnosis::all().flat_map(|diagnosis| diagnosis.thresholds);
    let labels = metrics::catalog().flat_map(|metric| metric.labels);
    config::Declared {
        thresholds: thresholds.map(|one| (one.name, *one)).collect(),
        labels: labels.chain(&["target", "cause"]).copied().collect(),
    }
}
