//! A report, retold as the lines of `dbtriage check`. Its gaps are the ones that `blind_spot` reports.

use super::{Check, Checklist, Status, Subject};
use crate::config::Target;
use crate::diagnosis::advice;
use crate::human;
use crate::report::{Finding, Kind, Level, Report};
use crate::sample::{
    Collector, Encryption, Engine, Flavor, GapKind, Outage, OutageReason, Pooler, Sample, Server,
};

/// `encryption` is `None` if it could not be told.
pub fn checklist(report: &Report, encryption: Option<Encryption>) -> Checklist {
    let mut checks = match &report.sample {
        Ok(sample) => of_sample(report, sample, encryption),
        Err(_) => findings(report, Kind::TargetDown)
            .map(|finding| failed_login(report, finding))
            .collect(),
    };
    checks.extend(super::exported::lines(report));
    checks.sort_by_key(|check| check.subject);
    Checklist {
        target: report.target.name.clone(),
        checks,
        budget: report.measures.connections.budget.clone(),
    }
}

fn failed_login(report: &Report, finding: &Finding) -> Check {
    let url = &report.target.url;
    let mut check = of_finding(Subject::Login, finding);
    let is_refused = |outage: &Outage| {
        matches!(
            outage.reason,
            OutageReason::LoginRefused | OutageReason::PasswordRejected
        )
    };
    if url.engine == Engine::PgBouncer && report.sample.as_ref().is_err_and(is_refused) {
        check.remedy = Some(format!(
            "List {} under stats_users in pgbouncer.ini, give it a password in the auth_file, and reload.",
            url.user.as_deref().unwrap_or("the user")
        ));
    }
    check
}

fn of_sample(report: &Report, sample: &Sample, encryption: Option<Encryption>) -> Vec<Check> {
    let target = &report.target;
    let mut checks = vec![
        line(Subject::Login, Status::Ok, target.url.to_string()),
        tls(target, encryption),
        version(&sample.server),
        budget(report),
    ];
    checks.extend(findings(report, Kind::BlindSpot).map(|finding| blind_spot(finding, sample)));
    checks.extend(
        findings(report, Kind::MissingSafetyNet)
            .map(|finding| of_finding(Subject::SafetyNets, finding)),
    );

    let has = |subject| checks.iter().any(|check| check.subject == subject);
    let unless = |subject, is_unknown: bool, unknown: &str, fine: &str| {
        let (status, summary) = if is_unknown {
            (Status::Info, unknown)
        } else {
            (Status::Ok, fine)
        };
        (!has(subject)).then(|| line(subject, status, summary))
    };
    let is_unread = |collector| target.collects(collector) && !sample.coverage.sees(collector);
    let rest = match &sample.pooler {
        Some(pooler) => vec![
            unless(
                Subject::Privileges,
                false,
                "",
                "The console shows pools, clients and servers.",
            ),
            Some(pooling(target, pooler)),
            Some(pooler_nets(target, pooler)),
        ],
        None => {
            // The slow reads are dropped together if they take too long.
            let is_late = target.collects(Collector::Settings)
                && sample.slow.coverage.iter().next().is_none();
            let late = "The slow reads did not end in time, so this is known only in part.";
            let (is_hidden, hidden) = match has(Subject::Privileges) {
                true => (true, "No gap shows, but a missing privilege can hide one."),
                false => (is_late, late),
            };
            vec![
                unless(Subject::Privileges, is_late, late, "Every read is allowed."),
                unless(
                    Subject::Instruments,
                    is_hidden,
                    hidden,
                    "The server records all that is read.",
                ),
                unless(Subject::Extensions, is_late, late, "None is missing."),
                unless(
                    Subject::SafetyNets,
                    is_unread(Collector::Settings) || is_unread(Collector::RoleLimits),
                    "Not every limit and time-out could be read.",
                    "None is known to be missing.",
                ),
            ]
        }
    };
    checks.extend(rest.into_iter().flatten());
    checks
}

fn findings(report: &Report, kind: Kind) -> impl Iterator<Item = &Finding> {
    report
        .findings
        .iter()
        .filter(move |finding| finding.kind == kind)
}

pub(super) fn line(subject: Subject, status: Status, summary: impl Into<String>) -> Check {
    Check {
        subject,
        status,
        summary: summary.into(),
        remedy: None,
        start_options: Vec::new(),
        actions: Vec::new(),
    }
}

fn advised(
    subject: Subject,
    status: Status,
    summary: impl Into<String>,
    remedy: impl Into<String>,
) -> Check {
    Check {
        remedy: Some(remedy.into()),
        ..line(subject, status, summary)
    }
}

fn of_finding(subject: Subject, finding: &Finding) -> Check {
    let status = match finding.level {
        _ if finding.kind == Kind::TargetDown => Status::Failed,
        Level::Info => Status::Info,
        Level::Warning | Level::Critical => Status::Warning,
    };
    Check {
        actions: finding.actions.clone(),
        ..advised(subject, status, &finding.summary, &finding.remedy)
    }
}

/// A blind spot's object is its first collector, whose gap says what kind of thing is missing.
fn blind_spot(finding: &Finding, sample: &Sample) -> Check {
    let is_it =
        |(collector, _): &(Collector, _)| finding.object.as_deref() == Some(collector.into());
    let gap = sample.coverage.iter().find(is_it).and_then(|(_, gap)| gap);
    if let Some(gap) = gap.filter(|gap| gap.kind == GapKind::CustomQuery) {
        return super::of_custom_gap(gap);
    }
    let subject = match gap.map(|gap| gap.kind).unwrap_or_default() {
        GapKind::Login => Subject::Login,
        GapKind::Privilege => Subject::Privileges,
        GapKind::Instrument => Subject::Instruments,
        GapKind::Extension => Subject::Extensions,
        GapKind::CustomQuery => Subject::Queries,
    };
    Check {
        start_options: gap.map(|gap| gap.start_options.clone()).unwrap_or_default(),
        ..of_finding(subject, finding)
    }
}

fn tls(target: &Target, encryption: Option<Encryption>) -> Check {
    let verify = match target.url.engine {
        Engine::MySql => {
            "add ssl-mode=verify_identity to the URL, with ssl-ca=FILE for a private CA"
        }
        _ => "add sslmode=verify-full to the URL, with sslrootcert=FILE for a private CA",
    };
    let (summary, remedy) = match encryption {
        Some(Encryption::Socket) => ("Not needed on a Unix socket", None),
        Some(Encryption::Verified) => ("Encrypted, and the certificate is verified", None),
        Some(Encryption::Unverified) => (
            "Encrypted, but any certificate is accepted",
            Some(format!("To verify it, {verify}.")),
        ),
        Some(Encryption::Disabled) => (
            "Turned off on our side",
            Some(format!("Instead, {verify}.")),
        ),
        Some(Encryption::NotAdmitted) => (
            "Not encrypted: pg_hba.conf admits this login only without TLS",
            Some(format!(
                "Change hostnossl to hostssl and reload; then {verify}."
            )),
        ),
        Some(Encryption::NotOffered) => {
            let settings = match target.url.engine {
                Engine::Postgres => "ssl = on, ssl_cert_file and ssl_key_file, and reload",
                Engine::MySql => "ssl_cert and ssl_key, and restart",
                Engine::PgBouncer => {
                    "client_tls_sslmode, client_tls_cert_file and client_tls_key_file, and reload"
                }
            };
            (
                "Not offered by the server",
                Some(format!("Set {settings}; then {verify}.")),
            )
        }
        None => {
            return line(
                Subject::Tls,
                Status::Info,
                "Unknown: the login that would tell was refused.",
            );
        }
    };
    match remedy {
        Some(_) if target.url.address.is_loopback() => line(
            Subject::Tls,
            Status::Ok,
            format!("{summary}, which is harmless on loopback."),
        ),
        Some(remedy) => advised(Subject::Tls, Status::Info, format!("{summary}."), remedy),
        None => line(Subject::Tls, Status::Ok, format!("{summary}.")),
    }
}

fn version(server: &Server) -> Check {
    let (major, minor) = match server.flavor {
        Flavor::Postgres => (13, 0),
        Flavor::MySql => (5, 7),
        Flavor::MariaDb => (10, 5),
        Flavor::PgBouncer => (1, 18),
    };
    let role = match server.flavor {
        Flavor::PgBouncer => String::new(),
        _ => format!(", {}", <&str>::from(server.role)),
    };
    let summary = format!("{} {}{role}", server.product(), server.version);
    if server.version.is_at_least(major, minor) {
        return line(Subject::Version, Status::Ok, summary);
    }
    let remedy = format!("Upgrade to {major}.{minor} or later; on older versions some reads fail.");
    advised(
        Subject::Version,
        Status::Warning,
        format!("{summary}, which is too old."),
        remedy,
    )
}

fn budget(report: &Report) -> Check {
    if let Some(finding) = findings(report, Kind::ConnectionBudgetExceeded).next() {
        return of_finding(Subject::Budget, finding);
    }
    let Some(budget) = &report.measures.connections.budget else {
        return line(
            Subject::Budget,
            Status::Ok,
            "No [[target.pool]] is declared, so there is nothing to add up.",
        );
    };
    let summary = format!(
        "{} of {} slots, with surge and reserve",
        budget.total, budget.usable
    );
    if !budget.unseen_poolers.is_empty() {
        let unseen = human::list(&budget.unseen_poolers, 3);
        return line(
            Subject::Budget,
            Status::Info,
            format!("{summary}, but without {unseen}, which does not answer."),
        );
    }
    Check {
        actions: budget.enforcement.clone(),
        ..line(Subject::Budget, Status::Ok, format!("{summary}."))
    }
}

fn pooling(target: &Target, pooler: &Pooler) -> Check {
    let settings = &pooler.settings;
    let prepared = match settings.max_prepared_statements {
        Some(1..) => "prepared statements follow their clients",
        _ => "prepared statements work only in session mode",
    };
    let summary = format!(
        "{}, in {} mode by default; {prepared}.",
        human::count(settings.databases.len(), "database"),
        <&str>::from(settings.default_mode)
    );
    match target.cluster {
        Some(_) => line(Subject::Pooling, Status::Ok, summary),
        None => advised(
            Subject::Pooling,
            Status::Info,
            format!("{summary} It is tied to no server."),
            "Give this target and its server the same `cluster`, to see who holds a server connection and to count \
             the pools in the server's budget.",
        ),
    }
}

fn pooler_nets(target: &Target, pooler: &Pooler) -> Check {
    if let Some(seconds) = pooler.settings.query_wait_timeout_seconds {
        let summary = format!(
            "A client waits {} at most for a server connection.",
            human::duration(seconds)
        );
        return line(Subject::SafetyNets, Status::Ok, summary);
    }
    Check {
        actions: vec![advice::limit_pooler_wait(&target.name)],
        ..advised(
            Subject::SafetyNets,
            Status::Info,
            "query_wait_timeout is off, so clients queue for ever if the server is gone.",
            "Set it in pgbouncer.ini and reload.",
        )
    }
}
