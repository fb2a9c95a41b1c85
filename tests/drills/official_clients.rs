//! The same set-ups, tried with psql or the mysql client and with dbtriage.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::*;

#[derive(Clone, Debug, PartialEq)]
enum Login {
    Encrypted,
    Plain,
    Refused(String),
}

impl Login {
    fn is_in(&self) -> bool {
        !matches!(self, Login::Refused(_))
    }
}

/// `parameters` are in libpq's words. `{dir}` stands for the server's folder, which is also the home directory.
#[derive(Clone, Copy, Debug)]
struct SetUp<'a> {
    host: &'a str,
    parameters: &'a str,
    variables: &'a str,
}

const fn at_localhost(parameters: &str) -> SetUp<'_> {
    SetUp {
        host: "localhost",
        parameters,
        variables: "",
    }
}

fn expanded(server: &Server, text: &str) -> String {
    text.replace("{dir}", server.folder().path().to_str().unwrap())
}

async fn run(server: &Server, command: &mut Command, variables: &str) -> Outcome {
    let variables = expanded(server, variables);
    let variables = variables
        .split_whitespace()
        .map(|pair| pair.split_once('=').unwrap());
    outcome_of(command.env("HOME", server.folder().path()).envs(variables)).await
}

fn mysql_client(server: &Server) -> Command {
    match server.kind() {
        Kind::Mariadb => programs::of_server(Kind::Mariadb, "mariadb"),
        _ => programs::conda("mysql_8_4_client", "mysql"),
    }
}

/// `command` lacks only the question whether its connection is encrypted.
async fn theirs(server: &Server, mut command: Command, variables: &str) -> Login {
    command.args(server.pick(
        [
            "-XwAtc",
            "SELECT cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        ],
        ["-NBe", "SHOW STATUS LIKE 'Ssl_cipher'"],
    ));
    let outcome = run(server, &mut command, variables).await;
    match outcome.stdout.replace("Ssl_cipher", "").trim() {
        _ if outcome.code != Some(0) => Login::Refused(outcome.stderr),
        "" => Login::Plain,
        _ => Login::Encrypted,
    }
}

async fn ours(server: &Server, url: &str, variables: &str) -> Login {
    let outcome = run(server, dbtriage().args(["check", "--json", url]), variables).await;
    assert!(!outcome.text().contains(MONITOR_PASSWORD), "{outcome:#?}");
    if outcome.code == Some(2) {
        return Login::Refused(outcome.text());
    }
    let checks = outcome.json()["targets"][0]["checks"].clone();
    let tls = checks
        .as_array()
        .unwrap()
        .iter()
        .find(|line| line["subject"] == "tls");
    match tls.unwrap()["summary"].as_str().unwrap() {
        unknown if unknown.starts_with("Unknown") => panic!("{outcome:#?}"),
        summary if summary.starts_with("Encrypted") => Login::Encrypted,
        _ => Login::Plain,
    }
}

/// Asserts what holds for every set-up, and returns both outcomes, dbtriage's first.
async fn compare(server: &Server, set_up: SetUp<'_>) -> (Login, Login) {
    let parameters = expanded(server, set_up.parameters);
    let url = format!(
        "{}?{parameters}",
        server.url().replace("127.0.0.1", set_up.host)
    );
    let mut client;
    if server.kind().is_postgres() {
        client = programs::of_server(server.kind(), "psql");
        client.arg(&url);
    } else {
        client = mysql_client(server);
        client.env("MYSQL_PWD", MONITOR_PASSWORD).args([
            "--no-defaults",
            "--protocol=tcp",
            "--get-server-public-key",
        ]);
        client.args([
            "-u",
            MONITOR_USER,
            "-h",
            set_up.host,
            "-P",
            &server.port().to_string(),
        ]);
        let options = [
            ("sslrootcert", "ssl-ca"),
            ("sslmode", "ssl-mode"),
            ("=disable", "=disabled"),
            ("=prefer", "=preferred"),
            ("=require", "=required"),
            ("verify-ca", "verify_ca"),
            ("verify-full", "verify_identity"),
        ]
        .iter()
        .fold(parameters.clone(), |text, (libpq, mysql)| {
            text.replace(libpq, mysql)
        });
        client.args(
            options
                .split('&')
                .filter(|one| !one.is_empty())
                .map(|one| format!("--{one}")),
        );
    }
    let theirs = theirs(server, client, set_up.variables).await;
    let ours = ours(server, &url, set_up.variables).await;
    let trusts_the_system =
        parameters.contains("verify-full") && !parameters.contains("sslrootcert");
    let both = format!("{set_up:?}: {ours:?} against {theirs:?}");
    assert!(
        !ours.is_in() || theirs.is_in() || trusts_the_system,
        "{both}"
    );
    assert!(ours != Login::Plain || theirs != Login::Encrypted, "{both}");
    (ours, theirs)
}

/// `expected` is `encrypted`, `plain`, or the words of a refusal, with `|` between those for the cause and the fix.
#[track_caller]
fn assert_is(ours: &Login, expected: &str, case: impl std::fmt::Debug) {
    let is_so = match ours {
        Login::Encrypted => expected == "encrypted",
        Login::Plain => expected == "plain",
        Login::Refused(why) => {
            expected.contains('|') && expected.split('|').all(|words| why.contains(words))
        }
    };
    assert!(is_so, "{case:?}: {ours:?}, not {expected}");
}

async fn expect(server: &Server, rows: &[(SetUp<'_>, &str)]) {
    for (set_up, expected) in rows {
        assert_is(&compare(server, *set_up).await.0, expected, set_up);
    }
}

/// Has the server present the certificate `name.pem`.
async fn present(server: &mut Server, name: &str) {
    for extension in ["pem", "key"] {
        let contents = fs::read(server.folder().join(&format!("{name}.{extension}"))).unwrap();
        fs::write(
            server.folder().join(&format!("server.{extension}")),
            contents,
        )
        .unwrap();
    }
    server.restart_with(&[]).await;
}

async fn with_tls(kind: Kind) -> Server {
    let server = Server::builder(kind).tls().start().await;
    Certificates::issue(
        server.folder(),
        "stranger",
        "-subj /CN=stranger -addext basicConstraints=critical,CA:TRUE",
    );
    server
}

const UNTRUSTED: &str = "not from a trusted CA|sslrootcert";
/// Makes the server's CA one of the system's.
const AS_PUBLIC: &str = "SSL_CERT_FILE={dir}/authority.pem";

drill_by_kind!(no_mode_trusts_more, both_engines);
async fn no_mode_trusts_more(kind: Kind) {
    let server = with_tls(kind).await;
    for mode in [
        "",
        "disable",
        "prefer",
        "require",
        "verify-ca",
        "verify-full",
    ] {
        for ca in ["", "authority", "stranger"] {
            let pairs = [
                format!("sslmode={mode}"),
                format!("sslrootcert={{dir}}/{ca}.pem"),
            ];
            let given = pairs
                .iter()
                .zip([mode, ca])
                .filter(|(_, value)| !value.is_empty());
            let parameters = Vec::from_iter(given.map(|(pair, _)| pair.as_str())).join("&");
            let expected = match (mode, ca) {
                ("disable", _) => "plain",
                ("prefer", _) if !kind.is_postgres() => "encrypted",
                (_, "stranger") => UNTRUSTED,
                ("verify-ca", "") => "needs a CA of your own|verify-full",
                _ => "encrypted",
            };
            let set_up = SetUp {
                variables: AS_PUBLIC,
                ..at_localhost(&parameters)
            };
            expect(&server, &[(set_up, expected)]).await;
        }
    }
    let by_address = |parameters| SetUp {
        host: "127.0.0.1",
        ..at_localhost(parameters)
    };
    expect(
        &server,
        &[
            (
                by_address("sslmode=verify-ca&sslrootcert={dir}/authority.pem"),
                "encrypted",
            ),
            (
                by_address("sslmode=verify-full&sslrootcert={dir}/authority.pem"),
                "for another host|subject alternative",
            ),
            (at_localhost("sslmode=verify-full"), UNTRUSTED),
            (
                SetUp {
                    variables: "SSL_CERT_DIR={dir}",
                    ..at_localhost("sslmode=verify-ca&sslrootcert={dir}/stranger.pem")
                },
                UNTRUSTED,
            ),
        ],
    )
    .await;
}

drill_by_kind!(odd_certificates_are_explained, both_engines);
async fn odd_certificates_are_explained(kind: Kind) {
    let mut server = with_tls(kind).await;
    let (named, as_ca) = (
        "-addext subjectAltName=DNS:localhost",
        "-addext basicConstraints=critical,CA:TRUE",
    );
    let issued = "-CA authority.pem -CAkey authority.key";
    for (name, arguments) in [
        ("own_ca", format!("-subj /CN=localhost {named} {as_ca}")),
        (
            "pinned",
            format!("-subj /CN=localhost {named} -addext basicConstraints=CA:FALSE"),
        ),
        (
            "unnamed",
            format!("-subj /CN=localhost {issued} -addext basicConstraints=CA:FALSE"),
        ),
        ("middle", format!("-subj /CN=middle {issued} {as_ca}")),
        (
            "low",
            format!("-subj /CN=localhost {named} -CA middle.pem -CAkey middle.key"),
        ),
    ] {
        Certificates::issue(server.folder(), name, &arguments);
    }
    Certificates::issue_version_1(server.folder(), "old");
    let chain =
        ["middle.pem", "authority.pem"].map(|name| fs::read(server.folder().join(name)).unwrap());
    server.folder().write("chain.pem", chain.concat());
    for (certificate, rows) in [
        (
            "old",
            &[
                ("", "version 1|renew it|sslmode=disable"),
                ("sslmode=disable", "plain"),
            ][..],
        ),
        (
            "own_ca",
            &[
                ("", "encrypted"),
                (
                    "sslmode=verify-full&sslrootcert={dir}/own_ca.pem",
                    "marked as a CA|CA:FALSE",
                ),
            ],
        ),
        (
            "pinned",
            &[(
                "sslmode=verify-full&sslrootcert={dir}/pinned.pem",
                "encrypted",
            )],
        ),
        (
            "unnamed",
            &[(
                "sslmode=verify-full&sslrootcert={dir}/authority.pem",
                "common name|renew it",
            )],
        ),
        (
            "low",
            &[
                (
                    "sslmode=verify-full&sslrootcert={dir}/middle.pem",
                    "no current root CA|add the self-signed",
                ),
                (
                    "sslmode=verify-full&sslrootcert={dir}/chain.pem",
                    "encrypted",
                ),
            ],
        ),
    ] {
        present(&mut server, certificate).await;
        for (parameters, expected) in rows {
            expect(&server, &[(at_localhost(parameters), expected)]).await;
        }
    }
}

drill_by_kind!(old_tls_is_named_and_never_skipped, [mysql_5_7]);
async fn old_tls_is_named_and_never_skipped(kind: Kind) {
    let mut server = Server::builder(kind).tls().start().await;
    // Its TLS library reads only the older format of keys.
    let mut openssl = unprivileged(programs::debian("openssl"), server.folder());
    run_to_end(openssl.args("rsa -traditional -in server.key -out server.key".split(' ')));
    server.restart_with(&[]).await;
    let by_default = ours(&server, &server.url(), "").await;
    assert_is(
        &by_default,
        "TLS is too old|upgrade it|sslmode=disable",
        kind,
    );
    for query in [
        "ssl-mode=disabled".into(),
        format!("socket={}", server.socket().display()),
    ] {
        assert_is(
            &ours(&server, &format!("{}?{query}", server.url()), "").await,
            "plain",
            query,
        );
    }
}

drill_by_kind!(libpqs_variables_files_and_fallbacks, [postgres_18]);
async fn libpqs_variables_files_and_fallbacks(kind: Kind) {
    let mut server = with_tls(kind).await;
    let with = |variables, parameters| SetUp {
        variables,
        ..at_localhost(parameters)
    };
    let stranger = "PGSSLROOTCERT={dir}/stranger.pem";
    expect(&server, &[
        (with(stranger, "sslmode=require"), UNTRUSTED),
        (with(stranger, "sslmode=verify-full&sslrootcert={dir}/authority.pem"), "encrypted"),
        (with("PGSSLROOTCERT={dir}/authority.pem PGSSLMODE=verify-full", ""), "encrypted"),
        (with("PGSSLMODE=verify-ca", ""), "needs a CA|sslrootcert"),
        (with(AS_PUBLIC, "sslrootcert=system"), "encrypted"),
        (with("", "sslrootcert=system"), UNTRUSTED),
        (with(AS_PUBLIC, "sslrootcert=system&sslmode=require"), "vouch for anyone|verify-full"),
        (with("PGCHANNELBINDING=require", ""), "PGCHANNELBINDING|verify-full"),
        (with("PGSSLMINPROTOCOLVERSION=TLSv1.3", ""), "PGSSLMINPROTOCOLVERSION|on the server"),
        (with("", "sslmode=require&channel_binding=require"), "`channel_binding`|verify-full"),
        (with("", "connect_timeout=5&options=-c%20search_path%3Dapp&keepalives=1&target_session_attrs=any"), "encrypted"),
    ]).await;

    let usual = server.folder().join(".postgresql");
    fs::create_dir(&usual).unwrap();
    for (ca, expected) in [("stranger.pem", UNTRUSTED), ("authority.pem", "encrypted")] {
        fs::copy(server.folder().join(ca), usual.join("root.crt")).unwrap();
        expect(&server, &[(at_localhost("sslmode=require"), expected)]).await;
    }
    fs::remove_dir_all(usual).unwrap();
    let (_, key) = Certificates::for_client(server.folder(), MONITOR_USER);
    fs::set_permissions(key, Permissions::from_mode(0o644)).unwrap();
    let presenting =
        at_localhost("sslmode=require&sslcert={dir}/dbtriage.pem&sslkey={dir}/dbtriage.key");
    expect(&server, &[(presenting, "open to others|chmod 600")]).await;

    // The name leads to loopback too, but dbtriage cannot tell that it does.
    let resolving = programs::resolving(server.folder(), "127.0.0.1 db.example.test");
    let resolving = resolving
        .map(|(name, path)| format!("{name}={}", path.display()))
        .join(" ");
    let disabling = format!("{resolving} PGSSLMODE=disable");
    let afar = |parameters| SetUp {
        host: "db.example.test",
        parameters,
        variables: &resolving,
    };
    for (rule, rows) in [
        (
            "hostnossl all all 127.0.0.1/32 scram-sha-256",
            &[
                (at_localhost(""), "plain"),
                (afar(""), "plain"),
                (at_localhost("sslmode=require"), "pg_hba.conf|"),
                (with("PGREQUIRESSL=1", ""), "pg_hba.conf|"),
            ][..],
        ),
        (
            "hostnossl all all 127.0.0.1/32 password",
            &[
                (afar(""), "in clear text|sslmode=disable"),
                (
                    SetUp {
                        variables: &disabling,
                        ..afar("")
                    },
                    "in clear text|sslmode=disable",
                ),
                (afar("sslmode=disable"), "plain"),
                (at_localhost(""), "plain"),
            ],
        ),
        (
            "hostssl all all 127.0.0.1/32 password",
            &[(afar(""), "encrypted")],
        ),
    ] {
        let rules = server
            .folder()
            .write("rules.conf", format!("local all postgres trust\n{rule}\n"));
        server
            .restart_with(&[&format!("hba_file={}", rules.display())])
            .await;
        expect(&server, rows).await;
    }
}

drill!(urls_work_as_hosts_and_frameworks_write_them, both_engines);
async fn urls_work_as_hosts_and_frameworks_write_them(server: &Server) {
    let url = server.url();
    let rest = url.split_once("://").unwrap().1;
    let by_socket = format!(
        "{}?host={}",
        url.replace("127.0.0.1", ""),
        server.socket().display()
    );
    let urls = server.pick(
        vec![
            format!("postgresql+psycopg2://{rest}?connect_timeout=10&client_encoding=utf8"),
            format!("postgresql://{rest}?schema=public&pgbouncer=true&connection_limit=1"),
            format!("postgis://{rest}?pool=5&prepared_statements=false"),
            by_socket.clone(),
        ],
        vec![
            format!("mysql2://{rest}/shop?reconnect=true&encoding=utf8mb4"),
            format!(
                "mysql+pymysql://{rest}/shop?charset=utf8mb4&unix_socket={}",
                server.socket().display()
            ),
            format!(
                "mysql://{rest}/shop?useSSL=true&serverTimezone=UTC&allowPublicKeyRetrieval=true"
            ),
        ],
    );
    for url in urls {
        let ours = ours(server, &url, "").await;
        assert!(ours.is_in(), "{url}: {ours:?}");
    }
    if server.kind().is_postgres() {
        let mut psql = programs::of_server(server.kind(), "psql");
        psql.arg(by_socket);
        assert_eq!(theirs(server, psql, "").await, Login::Plain);
        let pooler = PgBouncer::start(server, &[]).await;
        let console = pooler.server_url().replace("/shop", "/pgbouncer");
        assert_is(
            &ours(server, &console, "").await,
            "PgBouncer's console|pgbouncer://",
            console,
        );
    }
}

drill_by_kind!(option_files_are_read_alike, [mysql_8_4, mariadb]);
async fn option_files_are_read_alike(kind: Kind) {
    let server = with_tls(kind).await;
    let (home, port) = (server.folder(), server.port().to_string());
    let login = format!("user={MONITOR_USER}\npassword={MONITOR_PASSWORD}\n");
    fs::create_dir(home.join("conf.d")).unwrap();
    home.write("conf.d/login.cnf", format!("[client]\n{login}"));
    home.write("conf.d/z.cnf.old", "[client]\npassword=stale\n");
    let verify = if kind.is_mariadb() {
        "ssl-verify-server-cert"
    } else {
        "ssl-mode=VERIFY_IDENTITY"
    };
    let (bare, whole) = (
        format!("mysql://localhost:{port}"),
        server.url().replace("127.0.0.1", "localhost"),
    );
    for (url, file, expected) in [
        (&bare, "!includedir {dir}/conf.d/\n".to_owned(), "encrypted"),
        (
            &bare,
            "[client]\npassword=stale\n!include {dir}/conf.d/login.cnf\n".to_owned(),
            "encrypted",
        ),
        (
            &bare,
            format!("[client]\npassword=stale\n[mysql]\n{login}[mysqldump]\nuser=backup\n"),
            "encrypted",
        ),
        (
            &bare,
            format!(
                "[mysql]\npassword=stale\n[client]\n{login}{verify}\nssl_ca={{dir}}/authority.pem\n"
            ),
            "encrypted",
        ),
        (
            &whole,
            format!("[client]\n{login}{verify}\nssl-ca={{dir}}/stranger.pem\n"),
            UNTRUSTED,
        ),
        (
            &bare,
            format!("[client]\n{login}{verify}\nssl-capath={{dir}}/conf.d\n"),
            "`ssl-capath`|ssl-ca",
        ),
        (
            &bare,
            "[client]\npassword=alone\n".to_owned(),
            "no user is given|mysql://USER@",
        ),
    ] {
        home.write(".my.cnf", expanded(&server, &file));
        let mut client = mysql_client(&server);
        client.args(["--protocol=tcp", "-h", "localhost", "-P", &port]);
        let (ours, theirs) = (
            ours(&server, url, "").await,
            theirs(&server, client, "").await,
        );
        assert_is(&ours, expected, &file);
        assert_eq!(ours.is_in(), theirs.is_in(), "{file}: {theirs:?}");
    }
}
