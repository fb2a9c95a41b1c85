//! How much work a server is asked for, and what its running sessions wait on.

use serde::{Deserialize, Serialize};

use crate::names::named_enum;

/// Counters as the server keeps them, beside our own part in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub transactions_total: Option<u64>,
    /// MySQL without the transaction instrument leaves out statements that commit by themselves.
    pub counts_only_explicit_transactions: bool,
    /// PostgreSQL counts them from version 14 on.
    pub logins_total: Option<u64>,
    pub own_transactions_total: u64,
    pub own_logins_total: u64,
}

named_enum! {
    /// What a running session is doing at the instant of the poll.
    #[derive(Default)]
    pub enum WaitKind {
        /// No wait that the server shows. MySQL shows neither latches nor most I/O.
        #[default]
        None,
        Lock,
        /// The server's own short locks on shared memory.
        Latch,
        Io,
        Client,
        Other,
    }
}
