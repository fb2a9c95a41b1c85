//! `connection_budget_exceeded`: the pools may ask for more than there is, however few they hold today.

use std::collections::BTreeMap;

use super::role_limits;
use crate::config::Pool;
use crate::diagnosis::pooler::budget::PoolerRoutes;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Action, Budget, BudgetLine, Evidence, Finding, Kind, Level};
use crate::sample::{Collector, Engine};

diagnosis! {
    kind: ConnectionBudgetExceeded,
    causes: [Surge],
    collectors: [Sessions],
    labels: ObjectAndApplication,
    prevention: "Run dbtriage check in the pipeline that changes a pool's size or its instances.",
    detector: observe,
}

/// The split leaves room for our own connections.
const OWN_CONNECTIONS: u64 = 2;

#[derive(Default)]
pub struct Budgeter {
    /// By each declared pool's position: whom it was last seen to log in as.
    seen_users: BTreeMap<usize, String>,
    routes: PoolerRoutes,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    let budget = context.measures.connections.budget.iter();
    let exceeded = budget.filter(|budget| !budget.fits());
    out.findings = exceeded.map(|budget| finding(context, budget)).collect();
}

impl Budgeter {
    pub fn budget(&mut self, context: &Context<'_>) -> Option<Budget> {
        let usable = context.sample.connections_limit?;
        let mut lines = self.declared_lines(context);
        let (pooled, unseen_poolers) = self.routes.lines(context);
        lines.extend(pooled);
        if lines.is_empty() && unseen_poolers.is_empty() {
            return None;
        }
        let reserve = context.target.reserve.map_or(0, u64::from);
        let own = OWN_CONNECTIONS + u64::from(!context.target.custom_queries.is_empty());
        let mut budget = Budget {
            unseen_poolers,
            ..add_up(lines, reserve, usable, own)
        };
        budget.enforcement = enforcement(context, &budget);
        Some(budget)
    }

    fn declared_lines(&mut self, context: &Context<'_>) -> Vec<BudgetLine> {
        let pools = &context.target.pools;
        if pools.is_empty() {
            return Vec::new();
        }
        let mut used: BTreeMap<usize, u64> = BTreeMap::new();
        // The smallest first, so that the user with the most sessions is the one remembered.
        for holding in context.applications.direct().iter().rev() {
            let application = &holding.application;
            if let Some(position) = owner(pools, &application.name, &application.user) {
                *used.entry(position).or_default() += holding.sessions.len() as u64;
                self.seen_users.insert(position, application.user.clone());
            }
        }
        let sees_sessions = context.sample.coverage.sees(Collector::Sessions);
        let line = |(position, pool): (usize, &Pool)| {
            let (instances, size) = (pool.instances.into(), pool.size.into());
            BudgetLine {
                user: (pool.user.clone()).or_else(|| self.seen_users.get(&position).cloned()),
                used: sees_sessions.then(|| used.get(&position).copied().unwrap_or(0)),
                ..line(&pool.application, instances, size, pool.surge)
            }
        };
        pools.iter().enumerate().map(line).collect()
    }
}

/// By application name; failing that by user, since many drivers send no name.
fn owner(pools: &[Pool], application: &str, user: &str) -> Option<usize> {
    let by_name = |pool: &Pool| {
        pool.application == application && pool.user.as_deref().is_none_or(|own| own == user)
    };
    let by_user = |pool: &Pool| pool.user.as_ref().unwrap_or(&pool.application) == user;
    let position = |fits: &dyn Fn(&Pool) -> bool| pools.iter().position(fits);
    position(&by_name).or_else(|| position(&by_user))
}

pub fn line(name: &str, instances: u64, size: u64, surge: f64) -> BudgetLine {
    // Without the allowance, 100 x 1.1 would round up to 111.
    let demand = (instances.saturating_mul(size) as f64 * surge - 1e-6).ceil() as u64;
    BudgetLine {
        name: name.to_owned(),
        pooler: None,
        user: None,
        instances,
        size,
        surge,
        demand,
        unlimited: false,
        used: None,
        share: 0,
        fitting_size: 0,
    }
}

fn add_up(pools: Vec<BudgetLine>, reserve: u64, usable: u64, own: u64) -> Budget {
    let sum = |part: fn(&BudgetLine) -> u64| pools.iter().map(part).fold(0, u64::saturating_add);
    let demand = sum(|line| line.demand);
    let mut budget = Budget {
        demand,
        demand_without_surge: sum(|line| line.instances.saturating_mul(line.size)),
        reserve,
        total: demand.saturating_add(reserve),
        usable,
        pools,
        unseen_poolers: Vec::new(),
        enforcement: Vec::new(),
    };
    let available = usable.saturating_sub(reserve + own);
    let divided = if budget.fits() {
        available.max(demand)
    } else {
        available
    };
    for line in &mut budget.pools {
        line.share = portion(line.demand, divided, demand);
        line.fitting_size = portion(line.size, line.share, line.demand);
    }
    budget
}

/// `amount` x `part` / `whole`, rounded down.
pub fn portion(amount: u64, part: u64, whole: u64) -> u64 {
    let exact = (u128::from(amount) * u128::from(part)).checked_div(whole.into());
    exact.and_then(|exact| exact.try_into().ok()).unwrap_or(0)
}

/// One limit for each role, since pools may share one. A pooler has only the limit on all its clients.
fn enforcement(context: &Context<'_>, budget: &Budget) -> Vec<Action> {
    if context.engine() == Engine::PgBouncer {
        let clients = budget.total.saturating_add(OWN_CONNECTIONS);
        let raise = context.advisor().admit_declared_clients(clients);
        return Vec::from_iter((!budget.fits()).then_some(raise));
    }
    let limits = role_limits::by_user(context.sample);
    let mut by_user: BTreeMap<&str, Vec<&BudgetLine>> = BTreeMap::new();
    for line in &budget.pools {
        let is_likely = !budget.fits() || limits.contains_key(line.name.as_str());
        let guess = Some(&line.name).filter(|_| line.pooler.is_none() && is_likely);
        if let Some(user) = line.user.as_ref().or(guess) {
            by_user.entry(user).or_default().push(line);
        }
    }
    let limit = |(user, lines): (&str, Vec<&BudgetLine>)| {
        if lines.iter().any(|line| line.unlimited) {
            return Vec::new();
        }
        let share = lines.iter().map(|line| line.share).sum();
        let names = human::list(lines.iter().map(|line| &line.name), 4);
        let mut effect = format!("Holds {names} to {}.", human::count(share, "connection"));
        if lines.iter().any(|line| line.share < line.demand) {
            effect.push_str(" Lower the pool size first.");
        }
        if lines.iter().all(|line| line.user.is_none()) {
            effect
                .push_str(" That it logs in under its own name is a guess; set the pool's `user`.");
        }
        role_limits::set(context, user, share, &effect)
    };
    by_user.into_iter().flat_map(limit).collect()
}

fn finding(context: &Context<'_>, budget: &Budget) -> Finding {
    let is_surge = budget.fits_without_surge();
    let reserve = match budget.reserve {
        0 => String::new(),
        reserve => format!(", {} with the reserve of {reserve},", budget.total),
    };
    let when = if is_surge {
        "During a deploy the"
    } else {
        "The"
    };
    let largest = budget.pools.iter().max_by_key(|line| line.demand);
    let (slots, remedy) = match context.engine() {
        Engine::PgBouncer => (
            "that max_client_conn allows",
            "Raise max_client_conn, since a client costs the pooler little, or lower the pools' sizes.",
        ),
        _ => (
            "usable slots",
            "Lower each pool's size to the one that fits and limit its role, so that one service cannot lock the others out; \
             deploy fewer instances at a time; or put a pooler in front. Raising max_connections adds no capacity.",
        ),
    };
    let table = Budget {
        enforcement: Vec::new(),
        ..budget.clone()
    };
    Finding {
        cause: is_surge.then_some(Cause::Surge.name()),
        summary: format!(
            "{when} pools may open {}{reserve} against the {} {slots}{}.",
            human::count(budget.demand, "connection"),
            budget.usable,
            human::optional(largest, |line| format!(
                "; the largest is {} with {}",
                line.name, line.demand
            )),
        ),
        evidence: Evidence::of(table),
        remedy: remedy.to_owned(),
        actions: budget.enforcement.clone(),
        ..context.finding(Kind::ConnectionBudgetExceeded, Level::Warning, "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_fits_and_so_do_the_sizes() {
        let lines = [(12, 20, 2.0), (8, 15, 1.25), (10, 10, 1.1), (0, 5, 1.0)]
            .map(|(instances, size, surge)| line("", instances, size, surge));
        let budget = add_up(lines.to_vec(), 5, 200, 2);
        assert_eq!((budget.demand, budget.total), (480 + 150 + 110, 745));
        assert!(budget.pools.iter().map(|line| line.share).sum::<u64>() <= 193);
        let refitted = budget
            .pools
            .iter()
            .map(|old| line("", old.instances, old.fitting_size, old.surge));
        assert!(add_up(refitted.collect(), 5, 200, 2).fits());
    }

    #[test]
    fn absurd_numbers_overflow_nothing() {
        let max = u64::from(u32::MAX);
        let budget = add_up(vec![line("", max, max, 100.0); 3], max, 1, 2);
        assert!(!budget.fits() && budget.pools.iter().all(|line| line.share == 0));
    }
}
