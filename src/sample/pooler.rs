//! What a pooler's console shows. Its clients are the sample's sessions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SessionId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pooler {
    pub settings: Arc<PoolerSettings>,
    pub pools: Vec<PoolerPool>,
    pub servers: Vec<PooledServer>,
}

/// A limit of `None` is no limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolerSettings {
    pub default_mode: PoolMode,
    /// The reserve pool included; 0 is no limit.
    pub default_pool_size: u64,
    pub server_idle_timeout_seconds: Option<f64>,
    pub query_wait_timeout_seconds: Option<f64>,
    /// `None` before PgBouncer 1.21.
    pub max_prepared_statements: Option<u64>,
    pub databases: Vec<PoolerDatabase>,
    pub users: Vec<PoolerUser>,
    pub default_user_limit: Option<u64>,
}

impl PoolerSettings {
    pub fn database(&self, name: &str) -> Option<&PoolerDatabase> {
        self.databases.iter().find(|database| database.name == name)
    }

    fn user(&self, name: &str) -> Option<&PoolerUser> {
        self.users.iter().find(|user| user.name == name)
    }

    /// The most server connections of one user in all databases together.
    pub fn user_limit(&self, user: &str) -> Option<u64> {
        self.user(user)
            .and_then(|user| user.connection_limit)
            .or(self.default_user_limit)
    }

    /// The most server connections of one pool, its reserve included.
    pub fn pool_limit(&self, database: &PoolerDatabase, user: &str) -> Option<u64> {
        let own = self.user(user);
        let size = own.and_then(|user| user.pool_size);
        let reserve = own.and_then(|user| user.reserve_pool_size);
        let size = Some(size.unwrap_or(database.pool_size)).filter(|size| *size > 0);
        let reserve = reserve.unwrap_or(database.reserve_pool_size);
        let wanted = size.map(|size| size.saturating_add(reserve));
        let limits = [wanted, database.connection_limit, self.user_limit(user)];
        limits.into_iter().flatten().min()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolerDatabase {
    /// What clients ask for.
    pub name: String,
    /// The server's name for it.
    pub server_database: String,
    /// Empty for a Unix socket in the default place.
    pub host: String,
    pub port: u16,
    /// Whom every client is logged in as, if the pooler says so.
    pub forced_user: Option<String>,
    /// For each user; 0 is no limit.
    pub pool_size: u64,
    pub reserve_pool_size: u64,
    /// For all users together.
    pub connection_limit: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolerUser {
    pub name: String,
    pub pool_size: Option<u64>,
    pub reserve_pool_size: Option<u64>,
    pub connection_limit: Option<u64>,
}

/// When a server connection goes back to its pool.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::EnumString,
    strum::IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum PoolMode {
    #[default]
    Session,
    Transaction,
    Statement,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolerPool {
    pub database: String,
    pub user: String,
    pub mode: PoolMode,
    pub clients_active: u64,
    pub clients_waiting: u64,
    pub wait_max_seconds: f64,
    pub servers_active: u64,
    /// Idle, being checked, or logging in.
    pub servers_spare: u64,
}

/// One of the pooler's connections to a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PooledServer {
    pub database: String,
    pub user: String,
    pub pid: u64,
    /// The pooler's end of it; none over a Unix socket.
    pub local_port: Option<u16>,
    /// The client that it serves at this moment.
    pub client: Option<SessionId>,
}

/// How a session on a server is reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pooled {
    /// The pooler's target.
    pub pooler: String,
    pub mode: PoolMode,
    /// Known only if the backend cannot have changed hands between the two polls.
    pub client: Option<PooledClient>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PooledClient {
    pub id: SessionId,
    pub user: String,
    pub application: String,
    pub host: String,
    pub port: Option<u16>,
}
