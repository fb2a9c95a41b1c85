//! The harness itself: the other drills are only as good as its waits and its reset.

use crate::harness::*;

drill!(lock_waits_are_seen_and_end, all);
async fn lock_waits_are_seen_and_end(server: &Server) {
    server.create_orders().await;
    let mut holder = server.session("holder").await;
    holder
        .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    let share = server.pick("FOR SHARE", "LOCK IN SHARE MODE");
    let mut reader = server.session("reader").await;
    reader
        .start_blocked(&format!("SELECT total FROM orders WHERE id = 1 {share}"))
        .await;
    let mut writer = server.session("writer").await;
    writer
        .start_blocked("UPDATE orders SET note = 'x' WHERE id = 1")
        .await;
    let mut migration = server.session("migration").await;
    migration
        .start_blocked("ALTER TABLE orders ADD c INT")
        .await;

    server.end(holder.id()).await;
    assert_eq!(reader.finish().await.unwrap(), [["0"]]);
    writer.finish().await.unwrap();
    migration.finish().await.unwrap();
    assert!(holder.try_run("SELECT 1").await.is_err());
    let error = reader
        .try_run("SELECT 1; SELECT * FROM absent")
        .await
        .unwrap_err();
    assert_eq!(error.code, server.pick("42P01", "1146"));
}

drill_by_kind!(a_lease_starts_clean, all);
async fn a_lease_starts_clean(kind: Kind) {
    let mut left_open = Vec::new();
    // Each of these statements would fail or block on the first round's leftovers.
    for _ in 0..2 {
        let server = Lease::take(kind).await;
        server.create_orders().await;
        server.create_user("clerk").await;
        let mut session = server.session_as("clerk", "till").await;
        let (begin, prepare) = kind.pick(
            ("BEGIN", "PREPARE TRANSACTION 'left'"),
            ("XA START 'left'", "XA END 'left'; XA PREPARE 'left'"),
        );
        session
            .run(&format!("{begin}; UPDATE orders SET total = 1; {prepare}"))
            .await;
        left_open.push(session);
    }
}

drill_by_kind!(a_synchronous_replica_stalls_commits_and_takes_over, all);
async fn a_synchronous_replica_stalls_commits_and_takes_over(kind: Kind) {
    const TOTAL: &str = "SELECT total FROM orders WHERE id = 1";
    let mut pair = Pair::synchronous(kind).await;
    pair.primary.create_orders().await;
    let daemon = Daemon::start(&pair.config()).await;
    for role in [PRIMARY, REPLICA] {
        let labels = [("target", role), ("role", role)];
        daemon.until_metric("server_info", &labels, 1.0).await;
    }
    drop(daemon);

    pair.replica.stop().await;
    let mut writer = pair.primary.session("checkout").await;
    writer.start("UPDATE orders SET total = 1 WHERE id = 1");
    pair.primary.until_awaiting_replica(&writer).await;
    pair.replica.start_again().await;
    writer.finish().await.unwrap();
    pair.until_caught_up().await;
    assert_eq!(pair.replica.run(TOTAL).await, [["1"]]);

    pair.primary.kill().await;
    let successor = pair.replica.promote().await;
    successor.create_user("clerk").await;
    let mut clerk = successor.session_as("clerk", "checkout").await;
    clerk.run("UPDATE orders SET total = total + 1").await;
    assert_eq!(clerk.value(TOTAL).await, "2");
}

drill_by_kind!(a_late_replica_has_the_earlier_rows, all);
async fn a_late_replica_has_the_earlier_rows(kind: Kind) {
    let primary = Server::builder(kind).binlog().start().await;
    primary.create_orders().await;
    let builder = Replica::builder().name("reports").slot().writable();
    let replica = builder.follow(&primary).await;
    assert_eq!(replica.run("SELECT count(*) FROM orders").await, [["10"]]);
    if kind.is_postgres() {
        let slots = "SELECT slot_name, application_name, sync_state
                     FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid";
        assert_eq!(primary.run(slots).await, [["reports", "reports", "async"]]);
    } else {
        let hosts = match kind.is_mysql_8_or_later() {
            true => "SHOW REPLICAS",
            false => "SHOW SLAVE HOSTS",
        };
        assert_eq!(primary.run(hosts).await[0][1], "reports");
        assert_eq!(replica.run("SELECT @@read_only + 0").await, [["0"]]);
    }
}

drill!(the_backup_programs_run, all);
async fn the_backup_programs_run(server: &Server) {
    server.create_orders().await;
    server.run("UPDATE orders SET note = 'gift-wrapped'").await;
    let dump = run_to_end(server.dump().arg("shop"));
    assert_eq!(dump.matches("gift-wrapped").count(), 10, "{dump}");
    if server.kind().is_postgres() {
        let folder = Folder::new("backup");
        let mut backup = unprivileged(server.base_backup(), &folder);
        run_to_end(backup.args(["--pgdata=data", "--checkpoint=fast", "--no-sync"]));
        assert!(folder.join("data/backup_label").exists());
    }
}

drill_by_kind!(servers_die_with_a_killed_test, both_engines);
async fn servers_die_with_a_killed_test(kind: Kind) {
    // The test runs a second copy of itself as the victim.
    const NOTE: &str = "DBTRIAGE_TEST_VICTIMS_NOTE";
    if let Some(note) = std::env::var_os(NOTE) {
        let server = Server::start(kind).await;
        let whereabouts = format!("{} {}\n", server.port(), server.folder().path().display());
        std::fs::write(note, whereabouts).unwrap();
        std::future::pending::<()>().await;
    }

    // The victim has no time for a download.
    programs::prefix(kind);
    let folder = Folder::new("victim");
    let note = folder.write("note", "");
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let name = format!("staging::servers_die_with_a_killed_test::{}", kind.name());
    command.args(["--exact", &name]).env(NOTE, &note);
    let mut victim = Process::spawn(&mut command, folder.join("log"));
    let read_note = async || {
        let text = std::fs::read_to_string(&note).unwrap();
        text.strip_suffix('\n').map(String::from).ok_or(text)
    };
    let whereabouts = victim.until_ready(read_note).await;
    let (port, data) = whereabouts.split_once(' ').unwrap();
    let remains = || {
        let listens = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok();
        (listens, std::path::Path::new(data).exists())
    };
    assert_eq!(remains(), (true, true));

    victim.signal("KILL");
    eventually("the watchdog", async || {
        ensure(remains() == (false, false), remains())
    })
    .await;
}

#[test]
fn unpacked_programs_take_only_the_c_runtime_from_the_machine() {
    const C_RUNTIME: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "resolv", "rt"];
    for (name, program) in [
        ("chromium", "usr/lib/chromium/chromium"),
        ("chromium", "usr/bin/chromedriver"),
        ("mariadb", "usr/sbin/mariadbd"),
        ("openssl", "usr/bin/openssl"),
        ("pgbouncer", "usr/sbin/pgbouncer"),
    ] {
        let folder = programs::folder(name);
        let mut ldd = programs::unpacked(name, "ldd".as_ref());
        let listing = run_to_end(ldd.arg(folder.join(program)));
        let (own, foreign): (Vec<_>, Vec<_>) = (listing.lines())
            .filter_map(|line| line.trim().split_once(" => "))
            .filter(|(library, _)| {
                !C_RUNTIME
                    .iter()
                    .any(|part| library.starts_with(&format!("lib{part}.so")))
            })
            .partition(|(_, path)| std::path::Path::new(path).starts_with(&folder));
        assert!(!own.is_empty(), "{program}: {listing}");
        assert_eq!(foreign, [], "{program}");
    }
}
