//! Incidents staged on real servers and watched through the real binary.

#[path = "../harness/mod.rs"]
mod harness;

mod activity;
mod advice;
mod aws_iam;
mod chart;
mod check;
mod credentials;
mod dashboards;
mod drift;
mod exporters;
mod exposition;
mod faults;
mod fleets;
mod history_list;
mod hit_ratio;
mod hosted;
mod limits;
mod listener;
mod locks;
mod logins;
mod long_queues;
mod masking;
mod mistakes;
mod official_clients;
mod oracle;
mod outages;
mod pages;
mod paging;
mod pgbouncer;
mod pile_up;
mod pool_habits;
mod preflight;
mod recorder;
mod reloads;
mod replication;
mod slots;
mod staging;
mod statements;
mod status;
mod storage;
mod store;
mod stored_incidents;
mod transactions;
mod versions;
