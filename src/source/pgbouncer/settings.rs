//! SHOW CONFIG, SHOW DATABASES and SHOW USERS.

use std::sync::Arc;

use super::CONSOLE;
use crate::sample::{PoolerDatabase, PoolerSettings, PoolerUser};
use crate::source::{Row, Rows};

pub(super) struct Configuration {
    pub max_client_conn: Option<u64>,
    pub settings: Arc<PoolerSettings>,
}

impl Configuration {
    pub fn new(config: &Rows, databases: &Rows, users: &Rows) -> Self {
        let number = |key| config.named::<u64>(key);
        let timeout = |key| config.named::<f64>(key).filter(|seconds| *seconds > 0.0);
        let default_pool_size = number("default_pool_size").unwrap_or(0);
        let default_user_limit = limit(number("max_user_connections"));
        let reserve = number("reserve_pool_size").unwrap_or(0);
        let limits = [
            limit(Some(default_pool_size)).map(|size| size.saturating_add(reserve)),
            limit(number("max_db_connections")),
            default_user_limit,
        ];
        let settings = PoolerSettings {
            default_mode: config.named("pool_mode").unwrap_or_default(),
            default_pool_size: limits.into_iter().flatten().min().unwrap_or(0),
            server_idle_timeout_seconds: timeout("server_idle_timeout"),
            query_wait_timeout_seconds: timeout("query_wait_timeout"),
            max_prepared_statements: number("max_prepared_statements"),
            databases: databases
                .iter()
                .filter(|row| row.text("name") != CONSOLE)
                .map(|row| database(row, default_pool_size))
                .collect(),
            users: users.iter().filter_map(user_with_limits).collect(),
            default_user_limit,
        };
        Self {
            max_client_conn: number("max_client_conn"),
            settings: Arc::new(settings),
        }
    }
}

/// PgBouncer spells "no limit" as 0.
fn limit(number: Option<u64>) -> Option<u64> {
    number.filter(|number| *number > 0)
}

fn database(row: Row<'_>, default_pool_size: u64) -> PoolerDatabase {
    PoolerDatabase {
        name: row.text("name").to_owned(),
        server_database: row.text("database").to_owned(),
        host: row.text("host").to_owned(),
        port: row.get("port").unwrap_or(0),
        forced_user: row.get("force_user"),
        pool_size: row.get("pool_size").unwrap_or(default_pool_size),
        reserve_pool_size: row
            .get_if_present("reserve_pool_size")
            .or(row.get_if_present("reserve_pool"))
            .unwrap_or(0),
        connection_limit: limit(row.get("max_connections")),
    }
}

fn user_with_limits(row: Row<'_>) -> Option<PoolerUser> {
    // The sizes come as text, padded with spaces, and empty if unset.
    let number = |column| row.get_if_present::<String>(column)?.trim().parse().ok();
    let user = PoolerUser {
        name: row.text("name").to_owned(),
        pool_size: number("pool_size"),
        reserve_pool_size: number("reserve_pool_size"),
        connection_limit: limit(number("max_user_connections")),
    };
    let own = user.pool_size.or(user.reserve_pool_size);
    own.or(user.connection_limit).map(|_| user)
}
