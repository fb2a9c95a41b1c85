//! `dbtriage check`.

use std::net::TcpListener;

use serde_json::Value;

use crate::harness::*;

fn lines_of<'a>(json: &'a Value, subject: &str) -> Vec<&'a Value> {
    let checks = json["targets"][0]["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["subject"] == subject).collect()
}

/// Does what a reader would: sets the printed server options, restarts, and pastes the printed statements.
async fn apply(server: &mut Server, printed: &str) {
    let lines = || printed.lines().map(str::trim);
    let options: Vec<&str> = lines()
        .filter_map(|line| line.strip_prefix("-- Server option: "))
        .collect();
    if !options.is_empty() {
        server.restart_with(&options).await;
    }
    for statement in lines().filter(|line| line.ends_with(';') && !line.starts_with("--")) {
        server.run(statement).await;
    }
}

drill_by_kind!(what_it_prints_mends_a_user_with_no_grants, all);
async fn what_it_prints_mends_a_user_with_no_grants(kind: Kind) {
    let mut server = Server::builder(kind).stock().start().await;
    let create = kind.pick(
        "CREATE ROLE newcomer LOGIN PASSWORD",
        "CREATE USER newcomer IDENTIFIED BY",
    );
    server.run(&format!("{create} '{APP_PASSWORD}'")).await;
    let url = server.url_as(&format!("newcomer:{APP_PASSWORD}"));

    let before = run_dbtriage(&["check", &url]).await;
    assert_eq!(before.code, Some(1), "{before:#?}");
    assert!(!before.text().contains(APP_PASSWORD));
    apply(&mut server, &before.stdout).await;
    let after = run_dbtriage(&["check", &url]).await;
    assert_eq!(after.code, Some(0), "{}\n{}", before.stdout, after.text());

    // What the first look could not see is optional, and one more round fixes all of it that can be fixed.
    apply(&mut server, &after.stdout).await;
    let json = run_dbtriage(&["check", "--json", &url]).await.json();
    for subject in [
        "login",
        "tls",
        "version",
        "privileges",
        "instruments",
        "extensions",
        "safety_nets",
        "budget",
    ] {
        let lines = lines_of(&json, subject);
        let is_settled = |line: &&Value| {
            let has_nothing_to_run = line["actions"] == serde_json::json!([])
                && line["start_options"] == serde_json::json!([]);
            line["status"] == "ok"
                || subject == "instruments" && line["status"] == "info" && has_nothing_to_run
        };
        assert!(
            !lines.is_empty() && lines.iter().all(is_settled),
            "{subject}: {json:#}"
        );
    }
}

drill!(a_missing_safety_net_fails_only_a_strict_check, both_engines);
async fn a_missing_safety_net_fails_only_a_strict_check(server: &Server) {
    let json = run_dbtriage(&["check", "--json", &server.url()])
        .await
        .json();
    assert_eq!(json["passed"], true, "{json:#}");
    let nets = Value::from_iter(lines_of(&json, "safety_nets").into_iter().cloned()).to_string();
    assert!(
        nets.contains(server.pick("idle_in_transaction_session_timeout", "wait_timeout")),
        "{nets}"
    );
    assert_eq!(
        run_dbtriage(&["check", "--strict", &server.url()])
            .await
            .code,
        Some(1)
    );
}

drill_by_kind!(tls_is_told_as_it_is, postgres_18);
async fn tls_is_told_as_it_is(kind: Kind) {
    let (plain, secure) = (
        Lease::take(kind).await,
        Server::builder(kind).tls().start().await,
    );
    let authority = secure.certificates().unwrap().authority.display();
    for (url, expected) in [
        (plain.url(), "Not offered"),
        (secure.url(), "any certificate is accepted"),
        (format!("{}?sslmode=disable", secure.url()), "Turned off"),
        (
            format!("{}?sslrootcert={authority}", secure.url()),
            "is verified",
        ),
    ] {
        let json = run_dbtriage(&["check", "--json", &url]).await.json();
        assert!(
            lines_of(&json, "tls")[0]["summary"]
                .to_string()
                .contains(expected),
            "{json:#}"
        );
    }
}

#[test]
fn an_unreachable_target_is_status_2() {
    block_on(async {
        let url = format!("postgres://nobody@127.0.0.1:{}", Port::free());
        let outcome = run_dbtriage(&["check", "--json", &url]).await;
        assert_eq!(outcome.code, Some(2));
        assert_eq!(lines_of(&outcome.json(), "login")[0]["status"], "failed");
    });
}

#[test]
fn offline_validates_the_config_and_contacts_nothing() {
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let config = Config::quick().target(
            TARGET,
            &format!("pgbouncer://stats@{}", listener.local_addr().unwrap()),
        );
        assert_eq!(config.run(&["check", "--offline"]).await.code, Some(0));
        assert!(listener.accept().is_err());

        let outcome = config.with("corse", 8).run(&["check", "--offline"]).await;
        assert_eq!(outcome.code, Some(2));
        assert!(
            outcome.stderr.contains("corse") && outcome.stderr.contains("line"),
            "{outcome:#?}"
        );

        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/dbtriage.toml");
        let outcome =
            run_dbtriage(&["check", "--offline", "--json", "--config.file", example]).await;
        assert_eq!(outcome.json()["passed"], true, "{outcome:#?}");
    });
}
