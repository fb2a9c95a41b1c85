//! Connection slots against their limits, the budget, the load, and a pooler's pools.

use super::exposition::Series;
use crate::human::to_milliseconds;
use crate::report::{Report, metrics};

metrics! {
    BUDGET: Gauge "connection_budget" [] "Connections that all pools may open during a deploy, with the reserve.";
    POOL_BUDGET: Gauge "pool_budget" ["application_name"]
        "Connections that a declared pool or a pooler may open during a deploy.";
    POOL_USED: Gauge "pool_connections_used" ["application_name"]
        "Connections that a declared pool or a pooler holds.";
    ACTIVE: Gauge "active_sessions" ["wait"] "Running client sessions, by what they wait on.";
    MEAN_ACTIVE: Gauge "mean_active_sessions" [] "Running client sessions, averaged over the window.";
    TRANSACTIONS: Counter "transactions_total" [] "Transactions ended since watching began.";
    TRANSACTION_RATE: Gauge "transactions_per_second" [] "Transactions ended each second, over the window.";
    CLIENTS_ACTIVE: Gauge "pooler_clients_active" ["database", "user"] "Clients of a pool that do not wait.";
    CLIENTS_WAITING: Gauge "pooler_clients_waiting" ["database", "user"] "Clients that wait for a server connection.";
    WAIT_MAX: Gauge "pooler_wait_max_seconds" ["database", "user"] "The longest current wait for a server connection.";
    SERVERS: Gauge "pooler_servers" ["database", "user", "state"] "A pool's server connections.";
    SERVERS_LIMIT: Gauge "pooler_servers_limit" ["database", "user"]
        "The most server connections that a pool may open.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let measures = &report.measures.connections;
    if let Some(budget) = &measures.budget {
        series.add(&BUDGET, &[], budget.total);
        for line in &budget.pools {
            // Clients decide how many pools a pooler has, so they are summed under its name.
            let name = line.pooler.as_ref().unwrap_or(&line.name);
            series.add(&POOL_BUDGET, &[name], line.demand);
            series.add(&POOL_USED, &[name], line.used);
        }
    }
    for (wait, sessions) in &measures.active {
        series.add(&ACTIVE, &[wait.into()], *sessions);
    }
    series.add(
        &MEAN_ACTIVE,
        &[],
        measures.mean_active_sessions.map(to_milliseconds),
    );
    series.add(&TRANSACTIONS, &[], measures.transactions_total);
    series.add(
        &TRANSACTION_RATE,
        &[],
        measures.transactions_per_second.map(to_milliseconds),
    );

    for ((database, user), pool) in &measures.pooler_pools {
        let labels = [database.as_str(), user];
        series.add(&CLIENTS_ACTIVE, &labels, pool.clients_active);
        series.add(&CLIENTS_WAITING, &labels, pool.clients_waiting);
        series.add(&WAIT_MAX, &labels, to_milliseconds(pool.wait_max_seconds));
        for (state, count) in [
            ("active", pool.servers_active),
            ("idle", pool.servers_spare),
        ] {
            series.add(&SERVERS, &[database, user, state], count);
        }
        series.add(&SERVERS_LIMIT, &labels, pool.servers_limit);
    }
}
