//! What an incident holds when there are several, or when it repeats or changes; in the API and in Chromium.

use serde_json::json;

use super::deadlocks::{OPPOSITE_ORDER, TABLES, deadlock};
use super::*;
use crate::harness::browser::*;
use crate::pages::inspect;

const WRITE: &str = "UPDATE orders SET total = 1 WHERE id = 1";

/// Waits until there are `count` incidents of that kind and all are `wanted`. Returns them with their timelines, oldest first.
async fn recordings(
    daemon: &Daemon,
    kind: &str,
    count: usize,
    wanted: impl Fn(&Value) -> bool,
) -> Vec<Value> {
    eventually(&format!("{count} incidents {kind}"), async || {
        let page = daemon.json(&format!("/api/v1/incidents?kind={kind}")).await;
        let mut all = Vec::new();
        for incident in page["incidents"].as_array().unwrap() {
            all.push(daemon.json(&format!("/api/v1{}", path(incident))).await);
        }
        all.sort_by_key(|one| one["opened"].to_string());
        ensure(all.len() == count && all.iter().all(&wanted), &page).map(|()| all)
    })
    .await
}

fn path(incident: &Value) -> String {
    format!("/incidents/{}", incident["id"].as_str().unwrap())
}

async fn post_mortem(daemon: &Daemon, incident: &Value) -> String {
    daemon
        .get(&format!("/api/v1{}/post-mortem.md", path(incident)))
        .await
        .ok()
}

fn most_waiters(recording: &Value, queue: &str) -> Option<u64> {
    let points = recording["timeline"]["points"].as_array().unwrap();
    points
        .iter()
        .filter_map(|point| point["waiters"][queue].as_u64())
        .max()
}

drill!(each_deadlock_is_an_event_with_its_own_parties, mysql_8_4);
async fn each_deadlock_is_an_event_with_its_own_parties(server: &Server) {
    server.run(TABLES).await;
    server.create_orders().await;
    let (daemon, browser) = (Daemon::watch(server).await, Browser::start().await);
    daemon.polls(2).await;
    let mut pairs = Vec::new();
    for count in 1..=4 {
        pairs.push(deadlock(server, OPPOSITE_ORDER).await);
        recordings(&daemon, "deadlock", 1, |one| one["occurrences"] == count).await;
    }
    // A live warning outranks them, and leaves no trace in their record.
    let _scene = PileUp::stage(server, 0).await;
    browser.open(&daemon.url("/")).await;
    browser
        .until_text("article h2", "Metadata lock queue")
        .await;

    let incident = &recordings(&daemon, "deadlock", 1, |_| true).await[0];
    assert!(
        incident["summary"]
            .as_str()
            .unwrap()
            .contains("broke 4 deadlocks"),
        "{incident:#}"
    );
    assert_eq!(
        (&incident["outcome"], &incident["peak_waiters"]),
        (&json!("resolved"), &json!(0))
    );
    let events = incident["timeline"]["events"].as_array().unwrap();
    assert_eq!(events.len(), 4);
    for (event, pair) in events.iter().zip(&pairs) {
        let parties = event["parties"].as_array().unwrap();
        for session in pair {
            let party = parties
                .iter()
                .find(|party| party["id"] == session.id())
                .unwrap();
            assert_eq!(
                party["statement"],
                "UPDATE users SET score = ? WHERE id = ?"
            );
        }
        assert!(pair.iter().any(|session| event["victim"] == session.id()));
    }
    let text = post_mortem(&daemon, incident).await;
    assert_eq!(text.matches("was the victim").count(), 4, "{text}");
    browser.open(&daemon.url(&path(incident))).await;
    assert_eq!(browser.texts(".party").await.len(), 8);
    for told in [text, browser.texts("main").await.concat()] {
        for stray in ["migration", "aiting", "Lasted", "open for"] {
            assert!(!told.contains(stray), "{stray} in {told}");
        }
    }
    inspect(&browser, "deadlock").await;
}

drill!(
    two_queues_at_once_keep_apart_and_keep_their_places,
    postgres_18
);
async fn two_queues_at_once_keep_apart_and_keep_their_places(server: &Server) {
    server.create_orders().await;
    holding(server, "set-up", "CREATE TABLE carts AS SELECT 1 AS id").await;
    let config = Config::watching(server)
        .with("thresholds.idle_in_transaction", "1h")
        .with("cluster", "shop")
        .with("labels.team", "payments");
    let (daemon, browser) = (Daemon::start(&config).await, Browser::start().await);
    let import = holding(server, "import", "BEGIN; DELETE FROM carts").await;
    let _refunds = blocked(server, "refunds", "DELETE FROM carts").await;
    browser
        .open(&daemon.url(&format!("/targets/{TARGET}")))
        .await;
    browser.until_text("article h2", "carts").await;
    browser
        .evaluate(
            "article .evidence summary",
            "(all[0].click(), all[0].focus())",
        )
        .await;
    browser.evaluate(".tree > li", "all[0].mark = 1").await;

    // As bad, of a kind that is listed earlier, and with a larger tree, which moves up.
    let scene = PileUp::stage(server, 1).await;
    browser
        .until_text(".tree > li:first-child > .root", "checkout")
        .await;
    browser.until_text("details.finding", "orders").await;
    assert!(browser.texts("article h2").await[0].contains("carts"));
    assert_eq!(browser.texts("details[open] > :focus").await, ["Evidence"]);
    assert_eq!(
        browser
            .evaluate(".tree > li", "all.map(e => e.mark ?? 0)")
            .await,
        json!([0, 1])
    );
    let totals = browser.evaluate("#connections [data-label=Total]", "all.reduce((sum, e) => sum + +e.textContent, 0) - parseInt(document.querySelector('#connections h2 .aside').textContent)");
    assert_eq!(totals.await, 0);
    inspect(&browser, "two-queues").await;

    for (kind, layer, peak, own, foreign) in [
        ("row_lock_queue", "row", 1, import.id(), "checkout"),
        (
            "metadata_lock_queue",
            "metadata",
            2,
            scene.holder.id(),
            "refunds",
        ),
    ] {
        daemon.polls(6).await;
        let incident = &recordings(&daemon, kind, 1, |one| one["peak_waiters"] == peak).await[0];
        let all = ["row", "metadata"].map(|each| most_waiters(incident, each));
        assert_eq!(
            (
                most_waiters(incident, layer),
                all[0].unwrap() + all[1].unwrap()
            ),
            (Some(peak), peak)
        );
        browser.open(&daemon.url(&path(incident))).await;
        browser.until_text(".root", &format!("session {own}")).await;
        // Only its last part is of the whole server.
        let post_mortem = post_mortem(&daemon, incident).await;
        let (own_part, _) = post_mortem.split_once("## What was running").unwrap();
        for told in [&incident.to_string(), own_part] {
            assert!(!told.contains(foreign), "{foreign} in {told}");
        }
        inspect(&browser, kind).await;
    }

    browser.open(&daemon.url("/?q=team%3Dpayments")).await;
    assert_eq!(
        browser.texts("tbody .tags span").await,
        ["cluster=shop", "team=payments"]
    );
    let notes = daemon
        .findings()
        .await
        .iter()
        .filter(|one| one["level"] == "info")
        .count();
    browser
        .until_text(
            "tbody .prose",
            &format!("And 1 more finding and {notes} note"),
        )
        .await;
    let status = async |flags: &[&str]| {
        run_dbtriage(&[&["status", "--daemon", &daemon.url("")], flags].concat())
            .await
            .stdout
    };
    let (folded, whole) = (status(&[]).await, status(&["--notes"]).await);
    assert!(
        folded.contains("--notes") && !folded.contains("missing_safety_net"),
        "{folded}"
    );
    assert!(whole.contains("missing_safety_net"), "{whole}");
}

drill!(a_poolers_waiting_clients_are_counted_and_drawn, postgres_18);
async fn a_poolers_waiting_clients_are_counted_and_drawn(server: &Server) {
    let pooler = PgBouncer::start(server, &["default_pool_size = 1"]).await;
    let (daemon, browser) = (
        Daemon::start(&pooler.config(server)).await,
        Browser::start().await,
    );
    let mut clients = Vec::new();
    for _ in 0..8 {
        clients.push(pooler.session("web").await);
    }
    clients[0].run("BEGIN").await;
    for count in [2, 7] {
        for client in clients[1..=count]
            .iter_mut()
            .filter(|client| !client.is_running())
        {
            client.start("SELECT 1");
        }
        recordings(&daemon, "pooler_queue", 1, |one| {
            one["peak_waiters"] == count && one["evidence"]["waiters"] == count
        })
        .await;
    }
    browser.open(&daemon.url(&format!("/?q={POOLER}"))).await;
    assert_eq!(browser.texts("[data-label=Waiters]").await, ["7"]);
    let incident = &recordings(&daemon, "pooler_queue", 1, |_| true).await[0];
    assert_eq!(
        (
            most_waiters(incident, "pooler"),
            most_waiters(incident, "row")
        ),
        (Some(7), None)
    );
    browser.open(&daemon.url(&path(incident))).await;
    browser
        .until_text("#waiters figcaption", "Waiting clientspeak 7")
        .await;
    inspect(&browser, "pooler-queue").await;
}

drill!(
    one_root_over_many_objects_is_one_incident_and_one_cause,
    postgres_18
);
async fn one_root_over_many_objects_is_one_incident_and_one_cause(server: &Server) {
    const AT_ONCE: usize = 25;
    let mut root = server.session("import").await;
    for table in 0..3 * AT_ONCE {
        root.run(&format!("CREATE TABLE t{table} AS SELECT 1 AS id"))
            .await;
    }
    root.run("BEGIN").await;
    for table in 0..3 * AT_ONCE {
        root.run(&format!("DELETE FROM t{table}")).await;
    }
    let daemon = Daemon::watch(server).await;
    let mut objects = Vec::new();
    for round in 0..3 {
        let mut waiters = Vec::new();
        for table in round * AT_ONCE..(round + 1) * AT_ONCE {
            waiters.push(blocked(server, "web", &format!("DELETE FROM t{table}")).await);
        }
        let has_all =
            |one: &Value| one["objects"].as_array().unwrap().len() == (round + 1) * AT_ONCE;
        let incident = &recordings(&daemon, "row_lock_queue", 1, has_all).await[0];
        assert_eq!(culprit_ids(incident)[0], root.id());
        let metrics = daemon.metrics().await;
        let causes = metrics.matching("cause_open_seconds", &[("level", "critical")]);
        objects.extend(causes.iter().map(|cause| cause.labels["object"].clone()));
        server
            .end_where(|id| waiters.iter().any(|waiter| waiter.id() == id))
            .await;
    }
    assert_eq!(objects, ["public.t0"; 3]);
}

drill!(then_and_now_are_told_apart, mysql_8_4);
async fn then_and_now_are_told_apart(server: &Server) {
    server.create_orders().await;
    let (daemon, browser) = (Daemon::watch(server).await, Browser::start().await);
    let mut first = holding(server, "checkout", &format!("BEGIN; {WRITE}")).await;
    let mut waiters = [
        blocked(server, "web", WRITE).await,
        blocked(server, "web", WRITE).await,
    ];
    recordings(&daemon, "row_lock_queue", 1, |one| {
        one["level"] == "critical"
    })
    .await;
    first.run("COMMIT").await;
    for waiter in &mut waiters {
        waiter.finish().await.unwrap();
    }
    let incident = &recordings(&daemon, "row_lock_queue", 1, |one| {
        one["outcome"] == "resolved"
    })
    .await[0];
    let page = daemon.url(&path(incident));

    // A time as the page prints it, and one of which no tree is kept.
    browser.open(&page).await;
    let printed = browser.texts(".moments a").await.remove(0);
    browser.open(&format!("{page}?at={printed}")).await;
    assert_eq!(browser.texts(".moments [aria-current]").await, [printed]);
    assert!(browser.texts("#tree .notice").await.is_empty());
    browser
        .open(&format!("{page}?at=2020-01-01 00:00:00"))
        .await;
    browser
        .until_text("#tree .notice", "No tree is kept for 2020-01-01")
        .await;

    browser.open(&page).await;
    let second = holding(server, "import", &format!("BEGIN; {WRITE}")).await;
    waiters[0].start_blocked(WRITE).await;
    browser.until_text(".heading .badge", "open").await;
    browser
        .until_text(
            "article:has(.copy) .who",
            &format!("import session {}", second.id()),
        )
        .await;
    browser
        .until_text(
            "article:not(:has(.copy)) .who",
            &format!("checkout session {}", first.id()),
        )
        .await;
    inspect(&browser, "then-and-now").await;
    let incident = &recordings(&daemon, "row_lock_queue", 1, |_| true).await[0];
    assert_eq!(
        (culprit_ids(incident), &incident["actions"]),
        (vec![first.id()], &json!([]))
    );
    assert_eq!(incident["now"]["actions"][0]["session"], second.id());

    browser.open(&daemon.url("/incidents?open=true")).await;
    browser.click(".filter button").await;
    eventually("the form to be sent", async || {
        let search = browser
            .evaluate("html", "location.search")
            .await
            .to_string();
        ensure(
            search.contains("kind=") && search.contains("open=true"),
            search,
        )
    })
    .await;
}

drill!(
    a_clock_that_steps_loses_nothing_and_keeps_times_in_order,
    postgres_18
);
async fn a_clock_that_steps_loses_nothing_and_keeps_times_in_order(server: &Server) {
    let library = programs::debian_path("faketime", "usr/lib/*/faketime/libfaketimeMT.so.1");
    server.create_orders().await;
    let folder = Folder::new("dbtriage");
    let (offset, next) = (folder.write("offset", "+0"), folder.join("next"));
    let config = Config::watching(server).set("slow_interval", "250ms");
    let mut command = dbtriage();
    command
        .envs([
            ("LD_PRELOAD", &library),
            ("FAKETIME_TIMESTAMP_FILE", &offset),
        ])
        .envs([
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ])
        .args(["serve", "--config.file"])
        .arg(folder.write("dbtriage.toml", config.to_string()));
    let daemon = Daemon::spawn(&mut command, folder).await;
    let step = async |to: &str, polls: f64| {
        std::fs::write(&next, to).unwrap();
        std::fs::rename(&next, &offset).unwrap();
        let begun = daemon.metrics().await.sum("polls_total", &[]);
        daemon
            .metrics_where("more polls", |metrics| {
                metrics.sum("polls_total", &[]) > begun + polls
            })
            .await;
    };
    let mut scene = PileUp::stage(server, 1).await;
    recordings(&daemon, "metadata_lock_queue", 1, |_| true).await;
    step("-1h", 4.0).await;
    scene.release().await;
    let closed = recordings(&daemon, "metadata_lock_queue", 1, |one| {
        one["outcome"] == "resolved"
    })
    .await;
    let time = |value: &Value| humantime::parse_rfc3339(value.as_str().unwrap()).unwrap();
    let lasted = time(&closed[0]["closed"]).duration_since(time(&closed[0]["opened"]));
    assert!(lasted.unwrap() < PATIENCE);
    let points = closed[0]["timeline"]["points"].as_array().unwrap();
    assert!(points.iter().map(|point| time(&point["at"])).is_sorted());

    // The store is pruned once in 16 of these polls.
    step("+40d", 36.0).await;
    step("+0", 1.0).await;
    assert_eq!(
        recordings(&daemon, "metadata_lock_queue", 1, |_| true).await,
        closed
    );
}
