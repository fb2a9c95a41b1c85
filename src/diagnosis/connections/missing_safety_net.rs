//! `missing_safety_net`: nothing is wrong yet, and nothing would stop it.

use super::role_limits;
use crate::diagnosis::pooler::backends;
use crate::diagnosis::{Context, Output, advice, diagnosis};
use crate::human;
use crate::report::{Budget, Evidence, Finding, Kind, Level};
use crate::sample::{Engine, ServerSettings, Timeout, providers};

diagnosis! {
    kind: MissingSafetyNet,
    causes: [IdleTransactionTimeout, IdleSessionTimeout, RoleLimit],
    collectors: [Settings, RoleLimits],
    labels: ObjectAndApplication,
    prevention: "Put the limits and time-outs into whatever sets up new servers and roles.",
    detector: observe,
}

/// MySQL's default `wait_timeout`. It is too long to be a net, and so is the day that RDS gives an idle transaction.
const EIGHT_HOURS: f64 = 8.0 * 3600.0;
const UNDECLARED: &str =
    "Keeps this one user from taking every slot. Declare its pools for a limit that fits them.";
const MAX_ROLES: usize = 20;

fn observe(context: &Context<'_>, out: &mut Output) {
    if let Some(settings) = &context.sample.slow.settings {
        out.findings.extend(idle_transactions(context, settings));
        out.findings.extend(idle_sessions(context, settings));
    }
    let budget = context.measures.connections.budget.as_ref();
    out.findings.extend(unlimited_roles(context, budget));
}

fn net(context: &Context<'_>, cause: Cause, summary: String, remedy: &str) -> Finding {
    Finding {
        cause: Some(cause.name()),
        summary,
        remedy: remedy.to_owned(),
        ..context.finding(Kind::MissingSafetyNet, Level::Info, &cause.to_string())
    }
}

fn idle_transactions(context: &Context<'_>, settings: &ServerSettings) -> Option<Finding> {
    let is_missing = if context.sample.server.flavor.has_idle_transaction_timeout() {
        lets_transactions_idle(context, settings)
    } else {
        settings.idle_session_timeout.server_wide >= Some(EIGHT_HOURS)
    };
    if !is_missing {
        return None;
    }
    let seconds = settings.idle_in_transaction_timeout.seconds_for("", "");
    let advice = context.advisor().idle_timeout(seconds.unwrap_or(0.0))?;
    let summary = format!(
        "A forgotten transaction keeps its locks unchecked: {}.",
        advice.complaint
    );
    Some(Finding {
        object: Some(advice.setting.to_owned()),
        actions: advice.actions,
        ..net(
            context,
            Cause::IdleTransactionTimeout,
            summary,
            &advice.remedy,
        )
    })
}

/// Where roles or databases have time-outs of their own, it depends on who is connected.
fn lets_transactions_idle(context: &Context<'_>, settings: &ServerSettings) -> bool {
    let idle = &settings.idle_in_transaction_timeout;
    let whole = &settings.transaction_timeout;
    let is_net = |seconds: f64| seconds > 0.0 && seconds < EIGHT_HOURS;
    let is_uncovered = |user: &str, database: &str| {
        idle.seconds_for(user, database)
            .is_some_and(|seconds| !is_net(seconds))
            && !whole.seconds_for(user, database).is_some_and(is_net)
    };
    let has_own = |timeout: &Timeout| timeout.overrides.iter().any(|given| is_net(given.seconds));
    let mut clients = context.sample.clients();
    is_uncovered("", "")
        && (!has_own(idle) && !has_own(whole)
            || clients.any(|client| is_uncovered(&client.user, &client.database)))
}

#[derive(serde::Serialize)]
struct IdleTimeoutsEvidence<'a> {
    pooler: &'a str,
    idle_session_timeout_seconds: f64,
    server_idle_timeout_seconds: Option<f64>,
}

/// The server would close connections that the pooler still counts on.
fn idle_sessions(context: &Context<'_>, settings: &ServerSettings) -> Option<Finding> {
    if context.engine() != Engine::Postgres {
        return None;
    }
    let (view, seconds) = backends::poolers(context.peers).find_map(|view| {
        let pooler = view.pooler;
        let logins = pooler.pools.iter().filter_map(|pool| {
            let database = pooler.settings.database(&pool.database)?;
            Some((pool.user.as_str(), database.server_database.as_str()))
        });
        let kept_seconds = pooler
            .settings
            .server_idle_timeout_seconds
            .unwrap_or(f64::INFINITY);
        logins
            .chain([("", "")])
            .filter_map(|(user, database)| {
                settings.idle_session_timeout.seconds_for(user, database)
            })
            .find(|seconds| *seconds > 0.0 && *seconds <= kept_seconds)
            .map(|seconds| (view, seconds))
    })?;
    let kept_seconds = view.pooler.settings.server_idle_timeout_seconds;
    let summary = format!(
        "idle_session_timeout ends connections after {}, but {} keeps idle ones {}.",
        human::duration(seconds),
        view.name,
        kept_seconds.map_or("with no time-out".to_owned(), |kept| format!(
            "for {}",
            human::duration(kept)
        ))
    );
    let remedy = "Let the pooler close them first: set its server_idle_timeout below idle_session_timeout, \
                  or turn idle_session_timeout off for its roles.";
    Some(Finding {
        object: Some("idle_session_timeout".to_owned()),
        evidence: Evidence::of(IdleTimeoutsEvidence {
            pooler: view.name,
            idle_session_timeout_seconds: seconds,
            server_idle_timeout_seconds: kept_seconds,
        }),
        actions: vec![advice::close_idle_servers_after(view.name, seconds / 2.0)],
        ..net(context, Cause::IdleSessionTimeout, summary, remedy)
    })
}

#[derive(serde::Serialize)]
struct RolesEvidence<'a> {
    users: Vec<&'a str>,
    count: usize,
}

fn unlimited_roles(context: &Context<'_>, budget: Option<&Budget>) -> Option<Finding> {
    let mut users: Vec<&str> = role_limits::accounts(context.sample)
        .iter()
        .filter(|account| {
            account.connection_limit.is_none()
                && !account.is_administrator
                && !account.is_ours
                && !providers::owns_account(&account.user)
                && (!account.may_be_locked || role_limits::peak(context, &account.user) > 0)
        })
        .map(|account| account.user.as_str())
        .filter(|user| !user.is_empty())
        .collect();
    users.dedup();
    let usable = context
        .sample
        .connections_limit
        .filter(|_| !users.is_empty())?;
    let actions = users.iter().take(MAX_ROLES).flat_map(|user| {
        let lines = budget.iter().flat_map(|budget| &budget.pools);
        let own = Vec::from_iter(
            lines.filter(|line| line.user.as_deref().unwrap_or(&line.name) == *user),
        );
        let shares = own.iter().map(|line| line.share);
        let (limit, effect) = match shares.reduce(u64::saturating_add) {
            Some(_) if own.iter().any(|line| line.unlimited) => return Vec::new(),
            Some(share) => (
                Some(share),
                "Holds this user to its pools' share of the budget.",
            ),
            None => (role_limits::leaving_room(context, user, usable), UNDECLARED),
        };
        limit.map_or(Vec::new(), |limit| {
            role_limits::set(context, user, limit, effect)
        })
    });
    let summary = format!(
        "No connection limit keeps {} from taking every slot.",
        human::list(&users, 5)
    );
    let remedy = "Give each application a user of its own, with a limit, so that a leak or a deploy locks out only that one.";
    Some(Finding {
        evidence: Evidence::of(RolesEvidence {
            users: users.iter().copied().take(MAX_ROLES).collect(),
            count: users.len(),
        }),
        actions: actions.collect(),
        ..net(context, Cause::RoleLimit, summary, remedy)
    })
}
