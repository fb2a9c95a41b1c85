//! Transactions that stay open too long.

pub mod age;
