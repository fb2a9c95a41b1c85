//! The history of active sessions, on real servers.

use std::time::SystemTime;

use serde_json::Value;

use crate::harness::browser::{Browser, ENTER, LAPTOP, PHONE};
use crate::harness::*;

const LITERAL: &str = "card-4111-s3cret";

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

async fn activity(daemon: &Daemon, query: &str) -> Value {
    daemon
        .json(&format!("/api/v1/targets/{TARGET}/activity?{query}"))
        .await
}

fn groups(activity: &Value) -> &[Value] {
    activity["groups"].as_array().unwrap()
}

fn keys(activity: &Value) -> Vec<&str> {
    groups(activity)
        .iter()
        .map(|group| group["key"].as_str().unwrap())
        .collect()
}

fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is no number"))
}

/// Waits until the largest group has so many samples.
async fn until_sampled(daemon: &Daemon, query: &str, samples: u64) -> Value {
    eventually(&format!("{samples} samples of {query}"), async || {
        let answer = activity(daemon, query).await;
        ensure(
            answer["groups"][0]["samples"].as_u64() >= Some(samples),
            &answer["groups"],
        )
        .map(|()| answer)
    })
    .await
}

/// `columns` makes it a statement of its own: PostgreSQL's ids ignore aliases.
fn sleep(server: &Server, seconds: f64, columns: &str) -> String {
    format!(
        "SELECT {}({seconds}), {columns}",
        server.pick("pg_sleep", "SLEEP")
    )
}

async fn sleepers(server: &Server, application: &str, count: usize, columns: &str) -> Vec<Session> {
    let mut sessions = Vec::new();
    for _ in 0..count {
        sessions.push(server.session(application).await);
    }
    sessions
        .iter_mut()
        .for_each(|session| session.start(&sleep(server, 300.0, columns)));
    sessions
}

async fn end(server: &Server, sessions: &[Session]) {
    server
        .end_where(|id| sessions.iter().any(|session| session.id() == id))
        .await;
}

drill!(a_mix_and_a_burn_are_read_back_after_a_restart, all);
async fn a_mix_and_a_burn_are_read_back_after_a_restart(server: &Server) {
    if server.kind().is_postgres() {
        server
            .run("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
            .await;
    }
    let state = Folder::new("state");
    let config = Config::watching(server)
        .set("interval", "100ms")
        .set("state_dir", state.path().to_str());
    let mut daemon = Daemon::start(&config).await;
    let mut clients = tokio::task::JoinSet::new();
    let mix = [
        ("web", 4, "length"),
        ("search", 2, "upper"),
        ("reports", 1, "reverse"),
    ];
    for (application, count, function) in mix {
        for _ in 0..count {
            let mut session = server.session(application).await;
            let template = sleep(server, 0.9, &format!("{function}('{LITERAL}-N')"));
            clients.spawn(async move {
                for call in 0.. {
                    session
                        .run(&template.replace("-N", &format!("-{call}")))
                        .await;
                }
            });
        }
    }
    let mut idle = server.session("forgetful").await;
    server.create_orders().await;
    idle.run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    until_sampled(&daemon, "by=application&application=reports", 12).await;
    let since = now();
    until_sampled(&daemon, &format!("since={since}"), 160).await;
    let span = format!("since={since}&until={}", now());
    clients.shutdown().await;

    let mut burner = server.session("deploy").await;
    burner.start(server.pick(
        "DO $$ BEGIN LOOP PERFORM md5('x'); END LOOP; END $$",
        "SELECT BENCHMARK(100000000000, HEX(RAND()))",
    ));
    until_sampled(&daemon, "application=deploy", 5).await;
    end(server, &[burner]).await;
    // The rankings list a statement once it has ended.
    eventually("the keys to be among the rankings' ids", async || {
        let ranked = daemon
            .get(&format!("/api/v1/targets/{TARGET}/statements"))
            .await
            .body;
        let answer = activity(&daemon, &format!("{span}&application=web")).await;
        ensure(
            ranked.contains(keys(&answer)[0]),
            (answer["groups"].to_string(), ranked),
        )
    })
    .await;
    let before = activity(&daemon, "").await;
    daemon.polls(3).await;
    daemon.process.signal("TERM");
    daemon.process.until_exit().await;
    let stored = config.run(&["activity", TARGET, "--json"]).await.json();
    assert!(number(&stored["observed_seconds"]) > number(&before["observed_seconds"]) + 0.15);
    for file in std::fs::read_dir(state.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("4111-s3cret"));
    }

    let daemon = Daemon::start(&config).await;
    let by_statement = activity(&daemon, &span).await;
    let by_application = activity(&daemon, &format!("{span}&by=application")).await;
    assert!(!keys(&by_application).contains(&"forgetful"));
    for (place, (application, count, function)) in mix.into_iter().enumerate() {
        let (statement, group) = (
            &groups(&by_statement)[place],
            &groups(&by_application)[place],
        );
        assert_eq!(group["key"], application);
        assert!(
            statement["statement"]
                .as_str()
                .unwrap()
                .ends_with(&format!("{function}(?)")),
            "{statement}"
        );
        for group in [statement, group] {
            let error = number(&group["mean_active_sessions"]) / f64::from(count) - 1.0;
            assert!(
                error.abs() < 1.0 / number(&group["samples"]).sqrt(),
                "{group}"
            );
        }
    }
    let waits = activity(&daemon, &format!("{span}&by=wait")).await;
    assert_eq!(keys(&waits)[0], server.pick("PgSleep", "User sleep"));
    assert_eq!(
        keys(&activity(&daemon, "by=application&class=idle_in_transaction").await),
        ["forgetful"]
    );
    assert!(
        !keys(&activity(&daemon, "by=application&class=background").await)
            .contains(&"checkpointer")
    );
    let burn = activity(&daemon, "application=deploy").await;
    let text = burn["groups"][0]["statement"].as_str().unwrap();
    assert!(
        text.starts_with(server.pick("DO ?", "SELECT BENCHMARK(?")),
        "{burn}"
    );
    let burners = activity(
        &daemon,
        &format!("by=application&statement={}", keys(&burn)[0]),
    )
    .await;
    assert_eq!(keys(&burners), ["deploy"]);
}

drill!(
    a_running_statement_has_the_servers_id_from_the_start,
    [postgres_18, mysql_8_plus]
);
async fn a_running_statement_has_the_servers_id_from_the_start(server: &Server) {
    // The server's normalised text spells DISTINCT and <> otherwise, so only its id can join the two.
    let daemon = Daemon::watch(server).await;
    let sleeper = sleepers(server, "web", 1, "(SELECT DISTINCT 1 <> 2)").await;
    let digest = server.pick(
        "SELECT query_id FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        "SELECT digest FROM performance_schema.events_statements_current WHERE sql_text LIKE 'SELECT SLEEP%'",
    );
    until_sampled(&daemon, "application=web", 2).await;
    let id = dbtriage::sample::StatementId::of("shop", &server.run(digest).await[0][0]).to_string();
    eventually("the server's id", async || {
        let answer = activity(&daemon, "application=web").await;
        ensure(keys(&answer)[0] == id, (&id, &answer["groups"]))
    })
    .await;
    end(server, &sleeper).await;
}

drill!(a_queues_seconds_go_to_its_root_and_are_no_spike, all);
async fn a_queues_seconds_go_to_its_root_and_are_no_spike(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::start(
        &Config::watching(server)
            .set("window", "1s")
            .with("cores", 1),
    )
    .await;
    daemon.polls(8).await;
    let mut holder = server.session("checkout").await;
    holder
        .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    let mut waiters = Vec::new();
    for _ in 0..4 {
        let mut waiter = server.session("refunds").await;
        waiter
            .start_blocked("UPDATE orders SET total = 2 WHERE id = 1")
            .await;
        waiters.push(waiter);
    }
    daemon.finding("row_lock_queue").await;
    daemon.stays_quiet(&["load_spike"], 8).await;
    let since = now();
    let roots = until_sampled(&daemon, &format!("by=root_blocker&since={since}"), 12).await;
    assert_eq!(keys(&roots), ["checkout"]);
    assert_eq!(roots["groups"][0]["mean_active_sessions"], 4.0);
    assert_eq!(
        keys(&activity(&daemon, "by=application&root_blocker=checkout").await),
        ["refunds"]
    );
    let waits = activity(&daemon, "by=wait&root_blocker=checkout").await;
    assert_eq!(keys(&waits)[0], server.pick("tuple", "row lock"));

    let id = eventually("the incident", async || {
        let page = daemon.json("/api/v1/incidents?kind=row_lock_queue").await;
        page["incidents"][0]["id"]
            .as_str()
            .map(str::to_owned)
            .ok_or(page.to_string())
    })
    .await;
    for path in [
        format!("/incidents/{id}"),
        format!("/api/v1/incidents/{id}/post-mortem.md"),
    ] {
        let body = daemon.get(&path).await.ok();
        let (_, section) = body.split_once("What was running").unwrap();
        for part in [
            "UPDATE orders SET total = ? WHERE id = ?",
            "refunds",
            "/targets/db/activity?since=",
        ] {
            assert!(section.contains(part), "{part} in {section}");
        }
    }
    holder.run("ROLLBACK").await;
}

drill!(a_spike_names_what_grew_and_closes, both_engines);
async fn a_spike_names_what_grew_and_closes(server: &Server) {
    let steady = sleepers(server, "web", 1, "length('a')").await;
    let config = Config::quick()
        .set("window", "1s")
        .target(TARGET, &server.url())
        .with("cores", 2);
    let daemon = Daemon::start(&config.target("large", &server.url()).with("cores", 16)).await;
    daemon.stays_quiet(&["load_spike"], 12).await;
    let crowd = sleepers(server, "search", 6, &format!("upper('{LITERAL}')")).await;
    let finding = daemon.finding("load_spike").await;
    assert_eq!(
        (&finding["target"], &finding["level"]),
        (&TARGET.into(), &"warning".into())
    );
    assert!(
        crowd
            .iter()
            .any(|session| session.id() == culprit_ids(&finding)[0]),
        "{finding:#}"
    );
    assert!(!culprit_ids(&finding).contains(&steady[0].id()));
    let summary = finding["summary"].as_str().unwrap();
    assert!(
        summary.contains("from search, most of all in SELECT") && summary.ends_with("upper(?)."),
        "{summary}"
    );
    let wait = server.pick("PgSleep", "User sleep");
    daemon
        .metrics_where("the counters to rise", |metrics| {
            let seconds = |name, label| {
                metrics
                    .value(name, &[("target", TARGET), label])
                    .unwrap_or(0.0)
            };
            let of_search = seconds(
                "application_active_seconds_total",
                ("application_name", "search"),
            );
            of_search > 5.0
                && seconds("wait_active_seconds_total", ("wait_event", wait)) > of_search
        })
        .await;
    assert_eq!(daemon.findings_of("load_spike").await.len(), 1);
    end(server, &crowd).await;
    daemon.until_closed("load_spike").await;
    end(server, &steady).await;
}

drill!(
    parallel_workers_count_and_a_poolers_client_is_named,
    postgres_18
);
async fn parallel_workers_count_and_a_poolers_client_is_named(server: &Server) {
    let pooler = PgBouncer::start(server, &[]).await;
    let daemon = Daemon::start(&pooler.config(server)).await;
    let mut client = pooler.session("search").await;
    client.start("BEGIN; SET LOCAL debug_parallel_query = on; SELECT pg_sleep(300)");
    let waits = eventually("the worker's wait", async || {
        let waits = activity(&daemon, "by=wait&application=search").await;
        ensure(keys(&waits).contains(&"PgSleep"), &waits).map(|()| waits)
    })
    .await;
    assert!(keys(&waits).contains(&"ExecuteGather"), "{waits}");
    eventually("the pooler's own poll", async || {
        let path = format!("/api/v1/targets/{POOLER}/activity?by=application");
        let of_pooler = daemon.json(&path).await;
        ensure(keys(&of_pooler) == ["search"], &of_pooler)
    })
    .await;
    server
        .run(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'search'",
        )
        .await;
}

drill!(
    a_kill_loses_seconds_at_most_and_mistakes_are_named,
    postgres_18
);
async fn a_kill_loses_seconds_at_most_and_mistakes_are_named(server: &Server) {
    let state = Folder::new("state");
    let config = Config::watching(server)
        .set("statement_text", "none")
        .set("state_dir", state.path().to_str());
    let sleeper = sleepers(server, "web", 1, "initcap('a')").await;
    let mut daemon = Daemon::start(&config).await;
    for (query, cause) in [
        ("by=table", "by: expected one of"),
        ("app=web", "app: no such"),
        ("since=1h&until=2h", "later than"),
    ] {
        let reply = daemon
            .get(&format!("/api/v1/targets/{TARGET}/activity?{query}"))
            .await;
        assert!(
            reply.status == 400 && reply.body.contains(cause),
            "{reply:?}"
        );
    }
    for query in [
        "since=9000years&compare=previous",
        "since=1970-01-01&until=9999-12-31&compare=last_week",
        "until=1970-01-01",
    ] {
        daemon
            .get(&format!("/targets/{TARGET}/activity?{query}"))
            .await
            .ok();
    }
    assert_eq!(
        daemon.get("/api/v1/targets/nope/activity").await.status,
        404
    );
    assert_eq!(config.run(&["activity", "nope"]).await.code, Some(2));
    // No one asks the daemon, so it saves by itself.
    eventually("a second in the file", async || {
        let stored = config.run(&["activity", TARGET, "--json"]).await.json();
        ensure(number(&stored["observed_seconds"]) >= 2.0, stored)
    })
    .await;
    daemon.process.signal("KILL");
    daemon.process.until_exit().await;
    let stored = config.run(&["activity", TARGET, "--json"]).await.json();
    assert_eq!(stored["groups"][0].get("statement"), Some(&Value::Null));
    for file in std::fs::read_dir(state.path()).unwrap() {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
                .contains("initcap")
        );
    }
    let text = config
        .run(&["activity", TARGET, "--by", "application", "--since", "5m"])
        .await
        .stdout;
    assert!(text.contains('█') && text.contains("  web\n"), "{text}");
    end(server, &sleeper).await;
}

/// A screenshot puts the window back to its own size.
async fn photograph(browser: &Browser, name: &str) {
    browser.photograph(name).await;
    browser.show_on(LAPTOP, "light").await;
}

drill!(
    three_clicks_lead_from_the_overview_to_a_statement_an_application_and_a_time,
    postgres_18
);
async fn three_clicks_lead_from_the_overview_to_a_statement_an_application_and_a_time(
    server: &Server,
) {
    let state = Folder::new("state");
    stage_a_past(&state, "orders").await;
    server.create_orders().await;
    let config = Config::quick()
        .set("state_dir", state.path().to_str())
        .target("orders", &server.url());
    let daemon = Daemon::start(&config.with("cores", 4)).await;
    let browser = Browser::start().await;
    let [mut holder, mut waiter] = [
        server.session("checkout").await,
        server.session("<b>refunds</b>").await,
    ];
    holder
        .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    waiter
        .start_blocked("UPDATE orders SET total = 2 WHERE id = 1")
        .await;
    daemon.finding("row_lock_queue").await;

    browser.open(&daemon.url("/")).await;
    photograph(&browser, "activity-overview").await;
    browser.click("a.activity").await;
    browser.until_text("#incidents", "Row lock queue").await;
    holder.run("ROLLBACK").await;
    browser.until_text("figcaption", "4 cores").await;
    browser.until_text("figcaption", "not observed").await;
    photograph(&browser, "activity").await;
    browser.drag(".plot", (0.55, 0.9), (0.7, 0.8)).await;
    browser.until_text("#moves", "Later").await;
    browser.click("a.group").await;
    browser.until_text("#filters", "FROM products").await;
    assert_eq!(browser.texts("a.group").await, ["search"]);
    photograph(&browser, "activity-narrowed").await;

    // The keyboard takes the filter off again.
    browser.evaluate(".chip", "all[0].focus()").await;
    browser.press(&[ENTER]).await;
    browser.until_text("a.group", "storefront").await;
    browser.drag(".plot", (0.5, 0.9), (0.5, 0.9)).await;
    browser.until_text("#filters", "search").await;

    for (name, query, text) in [
        ("compared", "since=40m&compare=previous", "Change"),
        (
            "roots",
            "by=root_blocker&since=7d",
            "checkout made others wait",
        ),
        ("markup", "by=application&since=5m", "<b>refunds</b>"),
    ] {
        browser
            .open(&daemon.url(&format!("/targets/orders/activity?{query}")))
            .await;
        browser.until_text("#groups", text).await;
        for (screen, scheme) in [(PHONE, "light"), (LAPTOP, "dark")] {
            browser.show_on(screen, scheme).await;
            assert_eq!(
                browser.evaluate("html", "all[0].scrollWidth").await,
                screen.width
            );
            browser
                .photograph(&format!("activity-{name}-{}", screen.name))
                .await;
        }
    }
    browser.show_on(LAPTOP, "light").await;
    browser.click("#incidents a").await;
    browser.until_text("#running", "UPDATE orders").await;
    photograph(&browser, "activity-incident").await;
    assert_eq!(browser.errors().await, [Value::Null; 0]);
}
