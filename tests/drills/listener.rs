//! Who may talk to the daemon, and what a client can hold.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ureq::tls::{Certificate, ClientCert, PrivateKey, TlsConfig};

use crate::harness::*;

/// A daemon under a path prefix, with a `--web.config.file`.
struct Secured {
    process: Process,
    port: Port,
    _closed: Port,
}

#[derive(Clone, Default)]
struct Client {
    /// Plain HTTP without one.
    authority: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
    login: Option<&'static str>,
}

impl Secured {
    fn start(folder: &Folder, web_config: &str) -> Secured {
        let (port, closed) = (Port::free(), Port::free());
        let mut command = dbtriage();
        command
            .args([
                "serve",
                &format!("mysql://u@127.0.0.1:{closed}"),
                "--log.level=debug",
            ])
            .args(["--web.external-url", "https://ops.example/triage"])
            .args([
                "--web.listen-address",
                &format!("127.0.0.1:{port}"),
                "--web.config.file",
            ])
            .arg(folder.write("web.yml", web_config));
        let process = Process::spawn(&mut command, folder.join("dbtriage.log"));
        Secured {
            process,
            port,
            _closed: closed,
        }
    }

    fn get(&self, client: &Client, path: &str) -> Result<ureq::http::Response<ureq::Body>, String> {
        let read = |path: &Path| std::fs::read(path).unwrap();
        let certificate = |path: &Path| Certificate::from_pem(&read(path)).unwrap();
        let identity = (client.identity.as_ref()).map(|(chain, key)| {
            ClientCert::new_with_certs(
                &[certificate(chain)],
                PrivateKey::from_pem(&read(key)).unwrap(),
            )
        });
        let tls = TlsConfig::builder()
            .root_certs(client.authority.as_deref().map(certificate).into())
            .client_cert(identity)
            .unversioned_rustls_crypto_provider(dbtriage::crypto::provider());
        let scheme = if client.authority.is_some() {
            "https"
        } else {
            "http"
        };
        let mut request = ureq::get(format!("{scheme}://localhost:{}{path}", self.port))
            .config()
            .proxy(None)
            .tls_config(tls.build())
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .build();
        if let Some(login) = client.login {
            request = request.header(
                "authorization",
                format!("Basic {}", BASE64_STANDARD.encode(login)),
            );
        }
        request.call().map_err(|error| error.to_string())
    }

    fn status(&self, client: &Client, path: &str) -> Option<u16> {
        self.get(client, path)
            .ok()
            .map(|reply| reply.status().as_u16())
    }

    async fn until_admitted(&self, client: &Client) {
        eventually("a scrape", async || {
            let reply = self.get(client, "/metrics")?;
            ensure(reply.status() == 200, reply.status())
        })
        .await;
    }
}

fn users(password: &str) -> String {
    format!(
        "basic_auth_users:\r\n  al: {}\r\n",
        bcrypt::hash(password, 4).unwrap()
    )
}

fn logging_in(login: &'static str) -> Client {
    Client {
        login: Some(login),
        ..Client::default()
    }
}

#[tokio::test]
async fn only_the_probes_need_no_password() {
    let folder = Folder::new("web");
    let headers = "http_server_config: {headers: {X-Frame-Options: deny}}";
    let daemon = Secured::start(&folder, &format!("\u{feff}{}{headers}", users("pä:ss")));
    daemon.until_admitted(&logging_in("al:pä:ss")).await;
    let reply = daemon.get(&logging_in("al:pä:ss"), "/triage/").unwrap();
    assert_eq!(reply.headers()["x-frame-options"], "deny");

    for prefix in ["", "/triage"] {
        for path in [
            "/",
            "/metrics",
            "/sd",
            "/api/v1/findings",
            "/incidents",
            "/assets/live.js",
            "/none",
            "/-/ready/../../metrics",
        ] {
            for stranger in [
                Client::default(),
                logging_in("al:wrong"),
                logging_in("bo:pä:ss"),
                logging_in("al"),
            ] {
                assert_eq!(
                    daemon.status(&stranger, &format!("{prefix}{path}")),
                    Some(401),
                    "{path}"
                );
            }
        }
        assert_eq!(
            daemon.status(&Client::default(), &format!("{prefix}/-/healthy")),
            Some(200)
        );
        assert_ne!(
            daemon.status(&Client::default(), &format!("{prefix}/-/ready")),
            Some(401)
        );
    }

    folder.write("web.yml", users("renewed"));
    daemon.until_admitted(&logging_in("al:renewed")).await;
    assert_eq!(
        daemon.status(&logging_in("al:pä:ss"), "/metrics"),
        Some(401)
    );

    folder.write("web.yml", "");
    eventually("a refusal", async || {
        let log = daemon.process.log();
        ensure(
            log.contains("turning authentication off needs a restart"),
            log,
        )
    })
    .await;
    assert_eq!(daemon.status(&Client::default(), "/metrics"), Some(401));
    assert!(!daemon.process.log().contains("pä:ss"));
}

#[tokio::test]
async fn client_certificates_are_verified_and_renewed_ones_are_picked_up() {
    let (folder, elsewhere) = (Folder::new("web"), Folder::new("strangers"));
    let client = Client {
        authority: Some(Certificates::create(&folder).authority),
        identity: Some(Certificates::for_client(&folder, "prometheus")),
        login: None,
    };
    let daemon = Secured::start(
        &folder,
        "tls_server_config: {cert_file: server.pem, key_file: server.key, min_version: TLS13,
            client_ca_file: authority.pem, client_auth_type: RequireAndVerifyClientCert}",
    );
    daemon.until_admitted(&client).await;

    Certificates::create(&elsewhere);
    for identity in [
        None,
        Some(Certificates::for_client(&elsewhere, "prometheus")),
    ] {
        assert_eq!(
            daemon.status(
                &Client {
                    identity,
                    ..client.clone()
                },
                "/metrics"
            ),
            None
        );
    }
    assert_eq!(daemon.status(&Client::default(), "/metrics"), None);

    // The same paths now hold another authority's files, so only a daemon that has read them again can answer.
    Certificates::create(&folder);
    Certificates::for_client(&folder, "prometheus");
    daemon.until_admitted(&client).await;

    folder.write("server.key", "half a key");
    eventually("the refusal to show", async || {
        let body = daemon
            .get(&client, "/metrics")?
            .body_mut()
            .read_to_string()
            .unwrap();
        ensure(
            body.contains("dbtriage_config_last_reload_successful 0"),
            body,
        )
    })
    .await;
}

#[tokio::test]
async fn a_key_that_is_not_honoured_stops_the_start() {
    let folder = Folder::new("web");
    let mut daemon = Secured::start(&folder, "rate_limit: {interval: 1s}");
    assert_eq!(daemon.process.until_exit().await.code(), Some(2));
    assert!(
        daemon
            .process
            .log()
            .contains("web.yml: unknown field `rate_limit`")
    );
}

async fn daemon_without_a_server(closed: &Port) -> Daemon {
    Daemon::start(&Config::quick().target(TARGET, &format!("mysql://u@127.0.0.1:{closed}"))).await
}

/// Sends `request`, and reads until the daemon hangs up.
fn exchange(daemon: &Daemon, request: &str) -> String {
    let mut stream = TcpStream::connect(daemon.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stream.write_all(request.as_bytes());
    let mut reply = Vec::new();
    if let Err(error) = stream.read_to_end(&mut reply) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8(reply).unwrap()
}

#[tokio::test]
async fn requests_past_the_limits_are_refused() {
    let closed = Port::free();
    let daemon = daemon_without_a_server(&closed).await;
    let filler = "x".repeat(100_000);
    for (request, status) in [
        (format!("GET / HTTP/1.1\r\nCookie: {filler}\r\n\r\n"), "431"),
        (
            "POST /metrics HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n".into(),
            "405",
        ),
        ("\0\0\0\r\n\r\n".into(), "400"),
    ] {
        let reply = exchange(&daemon, &request);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{reply}");
    }
    assert_eq!(
        exchange(&daemon, "GET /metrics HTTP/1.1\r\nNever: ending"),
        ""
    );
}

#[tokio::test]
async fn slow_clients_hold_up_neither_scrapes_nor_polls() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let closed = Port::free();
    let daemon = daemon_without_a_server(&closed).await;
    // Some never finish their request, and some never read their replies.
    let requests = [
        "GET /metrics HTTP/1.1\r\nSlow: ".into(),
        "GET /assets/style.css HTTP/1.1\r\n\r\n".repeat(20),
    ];
    let slow: Vec<TcpStream> = (requests.iter().cycle().take(1500))
        .map(|request| {
            let mut stream = TcpStream::connect(daemon.address()).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            stream
        })
        .collect();
    daemon.polls(3).await;
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", daemon.process.id()))
        .unwrap()
        .count();
    assert!(
        descriptors < 1024 + 50,
        "{descriptors} for {} clients",
        slow.len()
    );
}

#[tokio::test]
async fn a_port_alone_is_served_on_both_stacks() {
    let (folder, port, closed) = (Folder::new("stacks"), Port::free(), Port::free());
    let mut command = dbtriage();
    command.args([
        "serve",
        &format!("--web.listen-address=:{port}"),
        &format!("postgres://u@127.0.0.1:{closed}"),
    ]);
    let _daemon = Process::spawn(&mut command, folder.join("dbtriage.log"));
    let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    if !has_ipv6 {
        eprintln!("This machine has no IPv6, so only the fallback is tried.");
    }
    for host in ["127.0.0.1"].into_iter().chain(has_ipv6.then_some("[::1]")) {
        eventually(host, async || {
            let connected = std::net::TcpStream::connect(format!("{host}:{port}"));
            connected.map(drop).map_err(|error| error.to_string())
        })
        .await;
    }
}
