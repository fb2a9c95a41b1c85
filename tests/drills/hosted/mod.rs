//! Real servers, dressed as a provider's from its documentation. No real service is met.

mod aurora_mysql;
mod postgres;
