//! The part of a server's budget that the poolers in front of it may take.

use std::collections::BTreeMap;

use super::backends::{self, PoolerView};
use crate::config::{Address, Target};
use crate::diagnosis::Context;
use crate::diagnosis::connections::budget::{line, portion};
use crate::report::BudgetLine;
use crate::sample::{Collector, Engine, PoolerDatabase, Role, SessionKind};

/// By pooler, host and port: whether a pooler's connections to that address have turned up among our backends.
#[derive(Default)]
pub struct PoolerRoutes(BTreeMap<(String, String, u16), bool>);

struct ServerPool<'a> {
    database: &'a PoolerDatabase,
    /// Unknown until the first client logs in.
    user: Option<&'a str>,
    size: u64,
    is_unlimited: bool,
    used: u64,
}

impl PoolerRoutes {
    /// The lines, and the poolers that do not answer.
    pub fn lines(&mut self, context: &Context<'_>) -> (Vec<BudgetLine>, Vec<String>) {
        if context.engine() != Engine::Postgres {
            return Default::default();
        }
        let mut lines = Vec::new();
        for view in backends::poolers(context.peers) {
            self.learn(context, view);
            let settings = &view.pooler.settings;
            let mut pools: Vec<ServerPool<'_>> = settings
                .databases
                .iter()
                .filter(|database| self.leads_here(context, view, database))
                .flat_map(|database| pools_of(view, database))
                .collect();
            apply_shared_limits(view, &mut pools);
            let of_pooler = |name: String, size, used| BudgetLine {
                pooler: Some(view.name.to_owned()),
                used: Some(used),
                ..line(&format!("{}/{name}", view.name), 1, size, 1.0)
            };
            lines.extend(pools.iter().map(|pool| {
                let name = format!("{}/{}", pool.database.name, pool.user.unwrap_or("*"));
                BudgetLine {
                    user: pool.user.map(str::to_owned),
                    unlimited: pool.is_unlimited,
                    ..of_pooler(name, pool.size, pool.used)
                }
            }));
            // A wildcard entry is not listed, and no client has come yet.
            if settings.databases.is_empty() && context.sample.server.role == Role::Primary {
                let unlimited = settings.default_pool_size == 0;
                let size = if unlimited {
                    max_clients(view)
                } else {
                    settings.default_pool_size
                };
                lines.push(BudgetLine {
                    unlimited,
                    ..of_pooler("*/*".to_owned(), size, 0)
                });
            }
        }
        let silent = context.peers.iter().filter(|peer| peer.sample.is_err());
        let unseen = silent.filter(|peer| peer.target.url.engine == Engine::PgBouncer);
        (lines, unseen.map(|peer| peer.target.name.clone()).collect())
    }

    fn learn(&mut self, context: &Context<'_>, view: PoolerView<'_>) {
        if !context.sample.coverage.sees(Collector::Sessions) {
            return;
        }
        let is_only_server = backends::servers(context.peers).next().is_none();
        for connection in &view.pooler.servers {
            if let Some(database) = view.pooler.settings.database(&connection.database) {
                let backend = view.backend(connection, context.sample, is_only_server);
                *self.0.entry(route(view, database)).or_default() |= backend.is_some();
            }
        }
    }

    /// The pooler may know the server by another name than we do. With nothing to go by, it is the primary's.
    fn leads_here(
        &self,
        context: &Context<'_>,
        view: PoolerView<'_>,
        database: &PoolerDatabase,
    ) -> bool {
        let is_at = |target: &Target| {
            target.url.port == database.port
                && matches!(&target.url.address, Address::Host(host) if *host == database.host)
        };
        let seen = self.0.get(&route(view, database)).copied();
        is_at(context.target)
            || seen.unwrap_or_else(|| {
                context.sample.server.role == Role::Primary
                    && !backends::servers(context.peers).any(|peer| is_at(&peer.target))
            })
    }
}

/// A pool with no limit opens a server connection for each client.
fn max_clients(view: PoolerView<'_>) -> u64 {
    view.sample.connections_limit.unwrap_or(0)
}

fn route(view: PoolerView<'_>, database: &PoolerDatabase) -> (String, String, u16) {
    (view.name.to_owned(), database.host.clone(), database.port)
}

/// A pool comes to be when its user first logs in, so a database counts for one at least. A pool that only we
/// use, to watch the server through it, never grows.
fn pools_of<'a>(view: PoolerView<'a>, database: &'a PoolerDatabase) -> Vec<ServerPool<'a>> {
    let is_only_ours = |user: &str| {
        let sessions = view.sample.sessions.iter();
        let mut clients = sessions
            .filter(|client| client.user == user && client.database == database.name)
            .peekable();
        clients.peek().is_some() && clients.all(|client| client.kind == SessionKind::Monitor)
    };
    let limit = |user| view.pooler.settings.pool_limit(database, user);
    let pool = |user: Option<&'a str>, used| ServerPool {
        database,
        user,
        size: limit(user.unwrap_or_default()).unwrap_or(max_clients(view)),
        is_unlimited: limit(user.unwrap_or_default()).is_none(),
        used,
    };
    let mut pools = Vec::new();
    for seen in &view.pooler.pools {
        if seen.database == database.name && !is_only_ours(&seen.user) {
            let used = seen.servers_active.saturating_add(seen.servers_spare);
            pools.push(pool(Some(&seen.user), used));
        }
    }
    if pools.is_empty() {
        pools.push(pool(database.forced_user.as_deref(), 0));
    }
    pools
}

/// `max_db_connections` and `max_user_connections` cap several pools together.
fn apply_shared_limits(view: PoolerView<'_>, pools: &mut [ServerPool<'_>]) {
    let mut by_database: BTreeMap<_, Vec<&mut u64>> = BTreeMap::new();
    for pool in pools.iter_mut() {
        let key = (&pool.database.name, pool.database.connection_limit);
        by_database.entry(key).or_default().push(&mut pool.size);
    }
    for ((_, limit), sizes) in by_database {
        scale_down(sizes, limit);
    }
    let mut by_user: BTreeMap<_, Vec<&mut u64>> = BTreeMap::new();
    for pool in pools.iter_mut() {
        if let Some(user) = pool.user {
            by_user.entry(user).or_default().push(&mut pool.size);
        }
    }
    for (user, sizes) in by_user {
        scale_down(sizes, view.pooler.settings.user_limit(user));
    }
}

/// In proportion, and so that the sum is exactly the limit.
fn scale_down(sizes: Vec<&mut u64>, limit: Option<u64>) {
    let mut wanted = sizes.iter().map(|size| **size).fold(0, u64::saturating_add);
    let Some(mut left) = limit.filter(|limit| *limit < wanted) else {
        return;
    };
    for size in sizes {
        let granted = portion(*size, left, wanted);
        wanted = wanted.saturating_sub(*size);
        left = left.saturating_sub(granted);
        *size = granted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_limit_is_divided_with_nothing_left_over() {
        let mut sizes = [20, 20, 5];
        scale_down(sizes.iter_mut().collect(), Some(50));
        assert_eq!(sizes, [20, 20, 5]);
        scale_down(sizes.iter_mut().collect(), Some(25));
        assert_eq!(sizes, [11, 11, 3]);
    }
}
