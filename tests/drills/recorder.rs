//! Incidents on real servers, as they are read afterwards.

use serde_json::{Value, json};

use crate::harness::*;

const QUEUE: &str = "metadata_lock_queue";

/// With a state directory that outlives the daemon.
fn keeping(config: Config, folder: &Folder) -> Config {
    config.set("state_dir", folder.join("state").to_str())
}

/// Waits until the daemon has exactly one incident of that kind, which is `wanted`.
async fn incident(daemon: &Daemon, kind: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("an incident {kind}"), async || {
        let page = daemon.json(&format!("/api/v1/incidents?kind={kind}")).await;
        match page["incidents"].as_array().unwrap().as_slice() {
            [only] if wanted(only) => Ok(only.clone()),
            _ => Err(format!("{page:#}")),
        }
    })
    .await
}

fn is_open(incident: &Value) -> bool {
    incident["closed"].is_null()
}

async fn kill(mut daemon: Daemon) {
    daemon.process.signal("KILL");
    daemon.process.until_exit().await;
}

async fn printed(config: &Config, arguments: &[&str]) -> String {
    let outcome = config.run(arguments).await;
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");
    outcome.stdout
}

drill!(a_brief_pile_up_is_read_after_a_kill, both_engines);
async fn a_brief_pile_up_is_read_after_a_kill(server: &Server) {
    server.create_orders().await;
    let folder = Folder::new("recorder");
    let config = keeping(Config::defaults(), &folder).target(TARGET, &server.url());
    let daemon = Daemon::start(&config).await;
    // With the default settings the finding opens two to three seconds in, and then we let go at once.
    let mut pile_up = PileUp::stage(server, 5).await;
    let is_whole = |finding: &Value| finding["evidence"]["waiters"] == 6;
    daemon.finding_where(QUEUE, is_whole).await;
    pile_up.release().await;
    let closed = incident(&daemon, QUEUE, |incident| !is_open(incident)).await;
    kill(daemon).await;

    let (id, root) = (closed["id"].as_str().unwrap(), pile_up.holder.id());
    assert!(printed(&config, &["incidents"]).await.contains(id));
    let stored = config.run(&["incidents", id, "--json"]).await.json();
    assert_eq!(culprit_ids(&stored), [root]);
    assert_eq!(stored["outcome"], "resolved");
    assert_eq!(stored["level"], "critical");
    assert_eq!(stored["actions"], json!([]));
    let points = stored["timeline"]["points"].as_array().unwrap();
    let waiters: Vec<_> = (points.iter())
        .map(|point| point["waiters"]["metadata"].as_u64())
        .collect();
    assert_eq!(waiters.first(), Some(&Some(0)));
    assert_eq!(waiters.iter().max(), Some(&Some(6)));

    let post_mortem = printed(&config, &["incidents", id]).await;
    for part in [
        "## Impact",
        "## Timeline",
        "## Prevention",
        &format!("ROOT {root} checkout"),
        "5 sessions of storefront",
        &format!("session {root} (checkout, idle in a transaction"),
    ] {
        assert!(post_mortem.contains(part), "{part} in {post_mortem}");
    }
    for ending in ["KILL", "pg_terminate_backend", "pg_cancel_backend"] {
        assert!(!format!("{post_mortem}{stored}").contains(ending));
    }
}

drill!(restarts_never_double_an_incident, mysql_8_4);
async fn restarts_never_double_an_incident(server: &Server) {
    server.create_orders().await;
    let folder = Folder::new("recorder");
    let config = keeping(Config::watching(server), &folder);
    let mut pile_up = PileUp::stage(server, 1).await;
    let daemon = Daemon::start(&config).await;
    let first = incident(&daemon, QUEUE, is_open).await;
    kill(daemon).await;
    // No daemon vouches for the ids now.
    let arguments = ["incidents", "--json", "--open", "--kind", QUEUE];
    let left_open = config.run(&arguments).await.json();
    assert_eq!(left_open["incidents"][0]["id"], first["id"]);
    assert_eq!(left_open["incidents"][0]["actions"], json!([]));

    let daemon = Daemon::start(&config).await;
    let path = format!("/api/v1/incidents/{}", first["id"].as_str().unwrap());
    let end_root = format!("KILL {};", pile_up.holder.id());
    eventually("the incident to resume", async || {
        let recording = daemon.json(&path).await;
        let has_resumed = recording["timeline"].to_string().contains("resumed");
        let is_live = recording["actions"].to_string().contains(&end_root);
        ensure(has_resumed && is_live, recording)
    })
    .await;
    assert_eq!(incident(&daemon, QUEUE, is_open).await["id"], first["id"]);
    kill(daemon).await;

    pile_up.release().await;
    let daemon = Daemon::start(&config).await;
    let last = incident(&daemon, QUEUE, |incident| !is_open(incident)).await;
    assert_eq!(last["id"], first["id"]);
    assert_eq!(last["outcome"], "lost_contact");
}

drill_by_kind!(a_server_that_dies_resolves_nothing, postgres_18);
async fn a_server_that_dies_resolves_nothing(kind: Kind) {
    let mut server = Server::start(kind).await;
    server.create_orders().await;
    let daemon = Daemon::watch(&server).await;
    let _pile_up = PileUp::stage(&server, 1).await;
    incident(&daemon, QUEUE, is_open).await;

    server.kill().await;
    incident(&daemon, "target_down", is_open).await;
    server.start_again().await;
    incident(&daemon, "target_down", |down| down["outcome"] == "resolved").await;
    let lost = incident(&daemon, QUEUE, |_| true).await;
    assert_eq!(lost["outcome"], "lost_contact");
    assert_eq!(lost["actions"], json!([]));
}

drill!(the_daemon_answers_for_the_commands, postgres_18);
async fn the_daemon_answers_for_the_commands(server: &Server) {
    const MARKUP: &str = "<img src=x>|``` [a](b)";
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let url = daemon.url("");
    let mut holder = server.session("checkout").await;
    let mut waiter = server.session("refunds").await;
    let rename = format!("SET application_name = '{MARKUP}'");
    holder.run(&rename).await;
    let update = "UPDATE orders SET total = 1 WHERE id = 1";
    for episodes in 1..=2 {
        holder.run(&format!("BEGIN; {update}")).await;
        waiter.start_blocked(update).await;
        let is_back = |each: &Value| is_open(each) && each["episodes"] == episodes;
        incident(&daemon, "row_lock_queue", is_back).await;

        let status = run_dbtriage(&["status", "--daemon", &url]).await;
        assert_eq!(status.code, Some(1), "{status:#?}");
        let root = format!("ROOT {} {MARKUP}", holder.id());
        assert!(status.stdout.contains(&root), "{status:#?}");
        assert!(status.stdout.contains("pg_terminate_backend"));

        holder.run("COMMIT").await;
        waiter.finish().await.unwrap();
        incident(&daemon, "row_lock_queue", |each| !is_open(each)).await;
    }
    let status = run_dbtriage(&["status", "--json", "--daemon", &url]).await;
    assert_eq!(status.code, Some(0), "{status:#?}");
    assert!(status.json()["findings"].is_array());

    let ask = ["incidents", "--daemon", &url];
    let arguments = ["--json", "--kind", "row_lock_queue", "--since", "1h"];
    let page = run_dbtriage(&[&ask[..], &arguments].concat()).await.json();
    let id = page["incidents"][0]["id"].as_str().unwrap();
    let post_mortem = run_dbtriage(&[&ask[..], &[id]].concat()).await.stdout;
    let download = format!("/api/v1/incidents/{id}/post-mortem.md");
    assert_eq!(daemon.get(&download).await.ok(), post_mortem);
    // The tree's fence is the longer for the backticks inside it.
    let [before, tree, after] = post_mortem.split("\n````").collect::<Vec<_>>()[..] else {
        panic!("{post_mortem}");
    };
    assert!(tree.contains(MARKUP), "{post_mortem}");
    for prose in [before, after] {
        assert!(prose.contains(r"\<img src=x\>\|\`\`\` \[a\](b)"), "{prose}");
        assert!(!prose.contains(MARKUP), "{prose}");
    }
}

#[tokio::test]
async fn what_opened_while_the_store_was_unusable_is_kept_later() {
    let folder = Folder::new("recorder");
    let obstacle = folder.write("state", "a file where the directory should be");
    let port = Port::free();
    let config =
        keeping(Config::quick(), &folder).target(TARGET, &format!("mysql://m@127.0.0.1:{port}"));
    let mut daemon = Daemon::start(&config).await;
    let finding = daemon.finding("target_down").await;
    assert_eq!(daemon.get("/api/v1/incidents").await.status, 503);
    daemon.polls(2).await;

    std::fs::remove_file(obstacle).unwrap();
    let kept = incident(&daemon, "target_down", is_open).await;
    assert_eq!(kept["opened"], finding["since"]);
    let status = run_dbtriage(&["status", "--daemon", &daemon.address()]).await;
    assert_eq!(status.code, Some(2), "{status:#?}");
    assert!(status.stdout.contains("target_down"), "{status:#?}");

    daemon.process.signal("KILL");
    daemon.process.until_exit().await;
    let list = printed(&config, &["incidents"]).await;
    assert!(list.contains("open, last seen"), "{list}");
}

#[tokio::test]
async fn kills_in_the_midst_of_writing_lose_and_double_nothing() {
    const TARGETS: usize = 30;
    let folder = Folder::new("recorder");
    let port = Port::free();
    let config = (0..TARGETS).fold(keeping(Config::quick(), &folder), |config, number| {
        config.target(
            &format!("db{number}"),
            &format!("mysql://m@127.0.0.1:{port}"),
        )
    });
    let ids = async |daemon: &Daemon, query: &str| -> Vec<Value> {
        let page = daemon.json(&format!("/api/v1/incidents{query}")).await;
        let incidents = page["incidents"].as_array().unwrap().iter();
        incidents.map(|incident| incident["id"].clone()).collect()
    };
    let mut committed = Vec::new();
    for _ in 0..5 {
        let daemon = Daemon::start(&config).await;
        let stored = ids(&daemon, "").await;
        kill(daemon).await;
        assert!(committed.iter().all(|id| stored.contains(id)));
        committed = stored;
    }
    let daemon = Daemon::start(&config).await;
    let stored = eventually("every target's incident", async || {
        let open = ids(&daemon, "?open=true").await;
        ensure(open.len() == TARGETS, &open).map(|()| open)
    })
    .await;
    assert_eq!(ids(&daemon, "").await, stored);
    assert!(committed.iter().all(|id| stored.contains(id)));
}

#[tokio::test]
async fn mistakes_are_named() {
    let port = Port::free();
    let nowhere = format!("http://al:s3cret@127.0.0.1:{port}");
    let config = Config::quick().target(TARGET, &format!("mysql://m@127.0.0.1:{port}"));
    let daemon = Daemon::start(&config).await;
    let url = daemon.url("");
    for (arguments, complaint) in [
        (&["incidents"][..], "there is no store"),
        (&["incidents", "--kind", "locks"], "row_lock_queue"),
        (&["incidents", "--since", "teatime"], "expected a time"),
        (
            &["incidents", "--since", "1h", "--until", "2h"],
            "is after until",
        ),
        (&["incidents", "--before", "7"], "an incident's id"),
        (
            &["incidents", "--target", "bd", "--daemon", &url],
            "none named bd",
        ),
        (&["incidents", "7", "--open"], "cannot be used with"),
        (&["incidents", "7", "--daemon", &url], "no incident has"),
        (&["status", "--daemon", &nowhere], "cannot reach the daemon"),
        (&["status", "--daemon", &daemon.url("/x")], "404"),
    ] {
        let outcome = config.run(arguments).await;
        assert_eq!(outcome.code, Some(2), "{outcome:#?}");
        assert!(outcome.stderr.contains(complaint), "{outcome:#?}");
        assert!(!outcome.text().contains("s3cret"), "{outcome:#?}");
    }
    for name in ["kind", "since", "until", "open", "limit", "before"] {
        let reply = daemon.get(&format!("/api/v1/incidents?{name}=-1")).await;
        assert_eq!(reply.status, 400, "{reply:?}");
        assert!(
            reply.body.contains(&format!("{name}: expected")),
            "{reply:?}"
        );
    }
    daemon.json("/api/v1/incidents?kind=&since=&target=").await;
    for (path, status, says) in [
        ("incidents?target=bd", 400, "none named bd"),
        ("incidents?targte=db", 400, "no parameter targte"),
        ("incidents?open=1&open=0", 400, "only once"),
        ("incidents?since=1h&until=2h", 400, "is after until"),
        ("targets/%ff/locks", 400, "not UTF-8"),
        ("absent", 404, "no such route"),
    ] {
        let reply = daemon.get(&format!("/api/v1/{path}")).await;
        let error = serde_json::from_str::<Value>(&reply.body).unwrap()["error"].to_string();
        assert!(reply.status == status && error.contains(says), "{reply:?}");
    }
    let down = incident(&daemon, "target_down", is_open).await;
    assert_eq!(down["peak_waiters"], Value::Null);
    let day = &down["opened"].as_str().unwrap()[..10];
    let that_day = daemon
        .json(&format!("/api/v1/incidents?since={day}&until={day}"))
        .await;
    assert_eq!(that_day["incidents"][0]["id"], down["id"]);
    let state = config.set("state_dir", daemon.folder.join("state").to_str());
    assert!(
        state
            .run(&["incidents", "--target", "bd"])
            .await
            .stderr
            .contains("none named bd")
    );
}
