//! `commits_stalled`: commits wait for a synchronous standby or a semi-sync replica that does not answer.

use std::collections::BTreeSet;

use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::locks::stuck;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{
    self, Blame, Evidence, Finding, Involvement, Kind, Level, Precedence, Queue, Stuck,
};
use crate::sample::{Engine, Observed, Purpose, Session, SessionState, Synchronous};

diagnosis! {
    kind: CommitsStalled,
    causes: [SynchronousStandby, SemiSync],
    thresholds: [LOCK_WAIT],
    collectors: [Sessions],
    labels: Neither,
    prevention: "Have more replicas than must answer a commit, and relax the setting before taking the last one down.",
    detector: CommitsStalled::default(),
}

const MAX_REMEMBERED_HOSTS: usize = 20;

/// MySQL names no replica that it waits for, so the hosts that have had its binary log are remembered.
#[derive(Default)]
struct CommitsStalled {
    replica_hosts: BTreeSet<String>,
}

#[derive(serde::Serialize)]
struct StallEvidence<'a> {
    #[serde(flatten)]
    blame: Blame,
    longest_wait_seconds: f64,
    missing_replicas: &'a [String],
    connected_replicas: &'a [String],
    committing: Vec<report::Session>,
}

/// The commits, and whoever waits for their locks.
fn stuck(context: &Context<'_>, commits: &[&Session]) -> Vec<Stuck> {
    let commit = |session: &&Session| Stuck {
        id: session.id.clone(),
        is_client: session.is_client(),
        queue: Queue::Commit,
        seconds: waited_seconds(session).max(0.0),
    };
    let graph = context.graph;
    let commits_too = |root: &usize| {
        graph
            .roots
            .get(*root)
            .is_some_and(|root| root.session.state == SessionState::Committing)
    };
    let behind = graph
        .waiters
        .iter()
        .filter(|one| one.roots.iter().any(commits_too));
    commits
        .iter()
        .map(commit)
        .chain(stuck::among(context, behind))
        .collect()
}

fn waited_seconds(session: &Session) -> f64 {
    match session.observed.as_deref() {
        Some(Observed::CommitSeconds(seconds)) => *seconds,
        _ => f64::NEG_INFINITY,
    }
}

fn sends_log(session: &&Session) -> bool {
    session.purpose == Purpose::Replication && session.application == "Binlog Dump"
}

impl Detector for CommitsStalled {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let sessions = context.sample.sessions.iter();
        let hosts = Vec::from_iter(
            sessions
                .clone()
                .filter(sends_log)
                .map(|one| one.host.to_string()),
        );
        if self.replica_hosts.len() > MAX_REMEMBERED_HOSTS {
            self.replica_hosts.clear();
        }
        self.replica_hosts.extend(hosts.iter().cloned());

        let mut commits =
            Vec::from_iter(sessions.filter(|one| one.state == SessionState::Committing));
        commits.sort_by(|a, b| waited_seconds(b).total_cmp(&waited_seconds(a)));
        if commits
            .first()
            .is_some_and(|oldest| waited_seconds(oldest) >= context.lock_wait_seconds())
        {
            let (listed, connected) = match &context.sample.synchronous {
                Some(Synchronous::Standbys {
                    listed, streaming, ..
                }) => {
                    let is_listed = |name: &&String| {
                        listed
                            .iter()
                            .any(|one| one == "*" || one.eq_ignore_ascii_case(name))
                    };
                    (
                        listed.clone(),
                        streaming.iter().filter(is_listed).cloned().collect(),
                    )
                }
                // A replica that is gone can leave its sender behind, and one that is connected may not be semi-sync.
                Some(Synchronous::SemiSync { replicas: 0, .. }) => {
                    (Vec::from_iter(self.replica_hosts.clone()), Vec::new())
                }
                _ => (Vec::from_iter(self.replica_hosts.clone()), hosts),
            };
            let is_missing = |name: &String| {
                name != "*" && !connected.iter().any(|one| one.eq_ignore_ascii_case(name))
            };
            let missing = Vec::from_iter(listed.into_iter().filter(is_missing));
            out.findings
                .push(finding(context, &commits, &missing, &connected));
        }
    }
}

fn finding(
    context: &Context<'_>,
    commits: &[&Session],
    missing: &[String],
    connected: &[String],
) -> Finding {
    let setting = context.sample.synchronous.as_ref();
    let (cause, replica, relax) = match context.engine() {
        Engine::MySql => (Cause::SemiSync, "semi-sync replica", "turn semi-sync off"),
        _ => (
            Cause::SynchronousStandby,
            "synchronous standby",
            "empty synchronous_standby_names",
        ),
    };
    let (named, whom) = match (missing, connected) {
        ([], []) => (missing, format!("a {replica}, and none is connected")),
        ([], _) => (
            connected,
            format!(
                "the {replica} {}, which is connected but does not answer",
                human::list(connected, 3)
            ),
        ),
        _ => (
            missing,
            format!(
                "the {replica} {}, which is not connected",
                human::list(missing, 3)
            ),
        ),
    };
    let longest = commits.first().map_or(0.0, |oldest| waited_seconds(oldest));
    let timeout = match setting {
        Some(Synchronous::SemiSync {
            timeout_seconds: Some(seconds),
            ..
        }) => format!(
            " The server stops waiting by itself after {}.",
            human::duration(*seconds)
        ),
        _ => String::new(),
    };
    let is_silent = |one: &&Session| {
        one.purpose == Purpose::Replication
            && missing.is_empty()
            && connected
                .iter()
                .any(|name| *name == one.application || sends_log(one) && *name == one.host)
    };
    Finding {
        cause: Some(cause.name()),
        summary: format!(
            "{} waited up to {} for {whom}.",
            if commits.len() == 1 {
                "1 commit has".to_owned()
            } else {
                format!("{} commits have", commits.len())
            },
            human::duration(longest)
        ),
        object: (!named.is_empty()).then(|| human::list(named, 3)),
        culprits: context.culprits(context.sample.sessions.iter().filter(is_silent)),
        evidence: Evidence::of(StallEvidence {
            blame: Blame::new(commits.len(), None),
            longest_wait_seconds: human::to_milliseconds(longest),
            missing_replicas: missing,
            connected_replicas: connected,
            committing: context.culprits(commits.iter().copied()),
        }),
        remedy: format!(
            "Restore the {replica}, and the commits end at once. Cancel or end none of them: that rolls nothing back, and \
             can leave a commit on this server alone. Only if you accept that for every commit, {relax}{}.{timeout}",
            context.advisor().in_parameter_group()
        ),
        actions: setting.map_or(Vec::new(), |setting| {
            context.advisor().relax_replication(setting)
        }),
        involvement: Involvement::new(
            Precedence::StalledCommit,
            Vec::new(),
            stuck(context, commits),
        ),
        ..context.finding(Kind::CommitsStalled, Level::Critical, "")
    }
}
