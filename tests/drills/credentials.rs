//! Passwords from commands and from the official clients' files, and client certificates.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const AWKWARD: &str = r"p#;?@/%41:$ \wä";

/// A server's user `awkward`, who may watch.
async fn create_awkward_user(server: &Server) {
    let escaped = AWKWARD.replace('\\', r"\\");
    server
        .run(&server.pick(
            format!("CREATE ROLE awkward LOGIN PASSWORD '{AWKWARD}' IN ROLE pg_monitor"),
            format!(
                "CREATE USER awkward IDENTIFIED BY '{escaped}'; GRANT PROCESS, SELECT ON *.* TO awkward"
            ),
        ))
        .await;
}

fn write_private(folder: &Folder, name: &str, contents: impl AsRef<[u8]>) {
    let path = folder.write(name, contents);
    std::fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
}

async fn status_at_home(home: &Folder, url: &str) -> Outcome {
    let outcome = outcome_of(dbtriage().args(["status", url]).env("HOME", home.path())).await;
    assert!(!outcome.text().contains("p#;"), "{outcome:#?}");
    outcome
}

#[track_caller]
fn assert_refused(outcome: &Outcome, cause: &str) {
    assert_eq!(outcome.code, Some(2), "{outcome:#?}");
    // The terminal's text is wrapped.
    let words = outcome
        .text()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(words.contains(cause), "{outcome:#?}");
}

#[track_caller]
fn assert_logged_in(outcome: &Outcome) {
    assert!(matches!(outcome.code, Some(0 | 1)), "{outcome:#?}");
}

/// As a Unix editor, Notepad and PowerShell's `>` save it.
fn savings(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), windows.into(), utf16]
}

drill!(pgpass_is_read_however_it_was_saved, postgres);
async fn pgpass_is_read_however_it_was_saved(server: &Server) {
    create_awkward_user(server).await;
    let (home, url) = (Folder::new("home"), server.url_as("awkward"));
    let escaped = AWKWARD.replace('\\', r"\\").replace(':', r"\:");
    let line = format!("127.0.0.1:{}:*:awkward:{escaped}\n", server.port());
    for saved in savings(&format!("{line}p#;broken\n*:*:*:*:wrong\n")) {
        write_private(&home, ".pgpass", saved);
        assert_logged_in(&status_at_home(&home, &url).await);
    }

    std::fs::set_permissions(home.join(".pgpass"), Permissions::from_mode(0o644)).unwrap();
    assert_refused(&status_at_home(&home, &url).await, "chmod 600");
    write_private(&home, ".pgpass", "p#;broken\n");
    assert_refused(&status_at_home(&home, &url).await, "no line of");
}

drill!(my_cnf_is_read_however_it_was_saved, [mysql_8_4, mariadb]);
async fn my_cnf_is_read_however_it_was_saved(server: &Server) {
    create_awkward_user(server).await;
    let home = Folder::new("home");
    let url = format!("mysql://127.0.0.1:{}", server.port());
    let escaped = AWKWARD.replace('\\', r"\\");
    let text = format!("[client]\nuser = awkward\npassword = \"{escaped}\" # rotated in May\n");
    for saved in savings(&text) {
        write_private(&home, ".my.cnf", saved);
        assert_logged_in(&status_at_home(&home, &url).await);
    }
    let named = Config::quick()
        .target(TARGET, &url)
        .with("my_cnf", home.join(".my.cnf").to_str().unwrap());
    assert_logged_in(&named.run(&["status"]).await);

    let as_another = status_at_home(&home, &server.url_as(MONITOR_USER)).await;
    assert_refused(&as_another, "is for another user");
    write_private(&home, ".my.cnf", "password = p#;broken\n");
    assert_refused(&status_at_home(&home, &url).await, "line 1");
}

drill!(
    a_password_command_is_run_again_for_a_new_login,
    both_engines
);
async fn a_password_command_is_run_again_for_a_new_login(server: &Server) {
    let secrets = Folder::new("secrets");
    let token = secrets.write("token", "expired-s3cret\n");
    let config = Config::quick()
        .target(TARGET, &server.url_as(MONITOR_USER))
        .with("password_command", ["cat", token.to_str().unwrap()]);
    let daemon = Daemon::start_with(&config, &["--log.level=debug"]).await;
    assert_eq!(daemon.metrics().await.value("up", &[]), Some(0.0));

    secrets.write("token", format!("{MONITOR_PASSWORD}\n"));
    daemon.until_metric("up", &[], 1.0).await;
    assert!(!daemon.log().contains("s3cret"), "{}", daemon.log());
}

#[tokio::test]
async fn a_failing_password_command_is_explained_and_never_quoted() {
    let closed = Port::free();
    let folder = Folder::new("command");
    let pid_file = folder.join("pid");
    let hanging = format!("sleep 50 & echo $! >{}; wait # hunter2", pid_file.display());
    for (line, cause) in [
        ("echo hunter2 >&2; exit 3", "exit status: 3"),
        ("echo Notice; echo hunter2", "one line"),
        ("true hunter2", "one line"),
        ("yes hunter2", "more than 64 KiB"),
        (&hanging, "within 10 s"),
    ] {
        let outcome = Config::quick()
            .target(TARGET, &format!("postgres://u@127.0.0.1:{closed}"))
            .with("password_command", line)
            .run(&["status"])
            .await;
        assert_refused(&outcome, cause);
        assert!(!outcome.text().contains("hunter2"), "{outcome:#?}");
    }
    let pid = std::fs::read_to_string(pid_file).unwrap();
    eventually("the command's child to end", async || {
        // A zombie's is empty too.
        let line = std::fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default();
        ensure(line.is_empty(), line)
    })
    .await;
}

drill_by_kind!(a_token_goes_in_clear_only_over_tls, [postgres_18]);
async fn a_token_goes_in_clear_only_over_tls(kind: Kind) {
    // The harness's servers ask every user but the monitor's for the password itself, as RDS does for IAM.
    let status = async |server: &Server, query: &str| {
        Config::quick()
            .target(TARGET, &(server.url_as(APP_USER) + query))
            .with("password_command", ["echo", APP_PASSWORD])
            .run(&["status"])
            .await
    };
    let server = Server::builder(kind).tls().start().await;
    assert_logged_in(&status(&server, "").await);
    assert_refused(&status(&server, "?sslmode=disable").await, "only over TLS");
    assert_refused(
        &status(&*Lease::take(kind).await, "").await,
        "only over TLS",
    );
}

drill_by_kind!(a_client_certificate_logs_in, [both_engines, mariadb]);
async fn a_client_certificate_logs_in(kind: Kind) {
    let mut server = Server::builder(kind).tls().start().await;
    let authority = server
        .certificates()
        .unwrap()
        .authority
        .display()
        .to_string();
    let (certificate, key) = Certificates::for_client(server.folder(), MONITOR_USER);
    if kind.is_postgres() {
        let access = "local all postgres trust\nhostssl all dbtriage 127.0.0.1/32 cert\n";
        let access = server.folder().write("certificates.conf", access);
        let access = format!("hba_file={}", access.display());
        server
            .restart_with(&[&access, &format!("ssl_ca_file={authority}")])
            .await;
    } else {
        server
            .run("ALTER USER dbtriage IDENTIFIED BY '' REQUIRE SUBJECT '/CN=dbtriage'")
            .await;
    }
    let url = server
        .url_as(MONITOR_USER)
        .replace("127.0.0.1", "localhost");
    let url = format!("{url}?sslmode=verify-full&sslrootcert={authority}");
    let status = async |query: String| run_dbtriage(&["status", &format!("{url}{query}")]).await;
    let presenting = |(certificate, key): &(std::path::PathBuf, std::path::PathBuf)| {
        format!(
            "&sslcert={}&sslkey={}",
            certificate.display(),
            key.display()
        )
    };

    assert_logged_in(&status(presenting(&(certificate.clone(), key))).await);
    assert_eq!(status(String::new()).await.code, Some(2));
    let elsewhere = Folder::new("stranger");
    Certificates::create(&elsewhere);
    let stranger = Certificates::for_client(&elsewhere, MONITOR_USER);
    assert_eq!(status(presenting(&stranger)).await.code, Some(2));
    assert_refused(
        &status(format!("&sslcert={}", certificate.display())).await,
        "key",
    );
    assert_refused(
        &status(presenting(&(certificate, "absent.key".into()))).await,
        "absent.key",
    );
}

drill_by_kind!(a_login_method_that_is_lacking_is_named, [mariadb_11_8]);
async fn a_login_method_that_is_lacking_is_named(kind: Kind) {
    let plugins = programs::prefix(kind).join("lib/mysql/plugin");
    let server = Server::builder(kind)
        .setting(&format!("plugin-dir={}", plugins.display()))
        .start()
        .await;
    server.run("INSTALL SONAME 'auth_ed25519'; ALTER USER dbtriage IDENTIFIED VIA ed25519 USING PASSWORD('p')").await;
    let outcome = run_dbtriage(&["status", &server.url()]).await;
    assert_refused(&outcome, "client_ed25519");
    assert_refused(&outcome, "mysql_native_password");
}

#[tokio::test]
async fn a_password_command_has_the_users_environment() {
    let (folder, closed) = (Folder::new("command"), Port::free());
    let config = Config::quick()
        .target(TARGET, &format!("postgres://u@127.0.0.1:{closed}"))
        .with(
            "password_command",
            "env | grep -E 'SSL|DBTRIAGE' | sort >seen; echo p",
        );
    let mut command = dbtriage();
    command
        .args(["status", "--config.file"])
        .arg(folder.write("dbtriage.toml", config.to_string()));
    outcome_of(command.env("SSL_CERT_DIR", "/cas").env("PGSSLKEY", "/key")).await;
    let seen = std::fs::read_to_string(folder.join("seen")).unwrap();
    assert_eq!(seen, "PGSSLKEY=/key\nSSL_CERT_DIR=/cas\n");
}
