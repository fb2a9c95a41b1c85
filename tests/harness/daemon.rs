//! A running `dbtriage serve`, seen from outside.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use super::{
    Config, Folder, Metrics, Port, Process, Reply, Server, dbtriage, ensure, eventually, http,
};

/// Killed on drop. If a panic drops it, the end of its log is printed.
pub struct Daemon {
    pub process: Process,
    port: Port,
    /// Holds `dbtriage.toml`, the log and the state directory `state`.
    pub folder: Folder,
}

/// Starting it. Each way returns once every target has had its first poll, answered or not.
impl Daemon {
    /// Watches one server with [`Config::watching`].
    pub async fn watch(server: &Server) -> Daemon {
        Daemon::start(&Config::watching(server)).await
    }

    pub async fn start(config: &Config) -> Daemon {
        Daemon::start_with(config, &[]).await
    }

    /// With further flags of `serve`.
    pub async fn start_with(config: &Config, flags: &[&str]) -> Daemon {
        let folder = Folder::new("dbtriage");
        let file = folder.write("dbtriage.toml", config.to_string());
        let mut command = dbtriage();
        command.arg("serve").args(flags);
        Daemon::spawn(command.arg("--config.file").arg(file), folder).await
    }

    /// Runs a `serve` command of the caller's, to which it adds the address.
    pub async fn spawn(command: &mut Command, folder: Folder) -> Daemon {
        let port = Port::free();
        command
            .arg("--web.listen-address")
            .arg(format!("127.0.0.1:{port}"));
        super::samples::record(command, &folder);
        let process = Process::spawn(command, folder.join("dbtriage.log"));
        let mut daemon = Daemon {
            process,
            port,
            folder,
        };
        let ready = daemon.url("/-/ready");
        daemon
            .process
            .until_ready(async || http::probe(&ready).await)
            .await;
        daemon
    }
}

/// What it says now.
impl Daemon {
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    pub async fn get(&self, path: &str) -> Reply {
        http::get(&self.url(path)).await
    }

    pub async fn json(&self, path: &str) -> Value {
        self.get(path).await.json()
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics::parse(self.get("/metrics").await.ok())
    }

    pub async fn findings(&self) -> Vec<Value> {
        let body = self.json("/api/v1/findings").await;
        body["findings"]
            .as_array()
            .expect("a list of findings")
            .clone()
    }

    pub async fn findings_of(&self, kind: &str) -> Vec<Value> {
        let mut findings = self.findings().await;
        findings.retain(|finding| finding["kind"] == kind);
        findings
    }

    pub async fn locks(&self, target: &str) -> Value {
        self.json(&format!("/api/v1/targets/{target}/locks")).await
    }
}

/// Waiting for it.
impl Daemon {
    /// Waits for a finding of that kind.
    pub async fn finding(&self, kind: &str) -> Value {
        self.finding_where(kind, |_| true).await
    }

    pub async fn finding_where(&self, kind: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("a finding {kind}"), async || {
            let findings = self.findings().await;
            let found = findings
                .iter()
                .find(|finding| finding["kind"] == kind && wanted(finding));
            found
                .cloned()
                .ok_or_else(|| format!("{:#}", Value::from(findings)))
        })
        .await
    }

    /// Waits until no finding of that kind is open.
    pub async fn until_closed(&self, kind: &str) {
        eventually(&format!("{kind} to close"), async || {
            let open = self.findings_of(kind).await;
            ensure(open.is_empty(), open)
        })
        .await;
    }

    /// Waits for a scrape that is `wanted`, and returns it.
    pub async fn metrics_where(&self, what: &str, wanted: impl Fn(&Metrics) -> bool) -> Metrics {
        eventually(what, async || {
            let metrics = self.metrics().await;
            ensure(wanted(&metrics), &metrics).map(|()| metrics)
        })
        .await
    }

    /// Waits until the one matching series has that value, and returns the whole scrape.
    pub async fn until_metric(&self, name: &str, labels: &[(&str, &str)], value: f64) -> Metrics {
        let what = format!("{name} {labels:?} to be {value}");
        self.metrics_where(&what, |metrics| metrics.value(name, labels) == Some(value))
            .await
    }

    /// Waits for a target's lock graph that is `wanted`, and returns it.
    pub async fn locks_where(&self, target: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("the expected lock graph", async || {
            let locks = self.locks(target).await;
            if wanted(&locks) {
                Ok(locks)
            } else {
                Err(format!("{locks:#}"))
            }
        })
        .await
    }

    /// Waits until each target has ended `count` more polls. The first of them may have begun before the call.
    pub async fn polls(&self, count: usize) {
        let poll_times = |metrics: &Metrics| -> BTreeMap<String, f64> {
            let series = metrics.matching("last_poll_timestamp_seconds", &[]);
            series
                .iter()
                .map(|series| (series.labels["target"].clone(), series.value))
                .collect()
        };
        let mut before = poll_times(&self.metrics().await);
        assert!(!before.is_empty(), "no target has been polled");
        for _ in 0..count {
            let all_newer = |metrics: &Metrics| {
                poll_times(metrics)
                    .iter()
                    .all(|(target, time)| *time > before[target])
            };
            before = poll_times(&self.metrics_where("another poll", all_newer).await);
        }
    }

    /// Asserts that no finding of these kinds shows during `polls` more polls, and that every target answers them.
    pub async fn stays_quiet(&self, kinds: &[&str], polls: usize) {
        for _ in 0..polls {
            self.polls(1).await;
            let mut findings = self.findings().await;
            findings.retain(|finding| {
                finding["kind"] == "target_down"
                    || kinds.iter().any(|kind| finding["kind"] == *kind)
            });
            assert!(
                findings.is_empty(),
                "a false alarm: {:#}",
                Value::from(findings)
            );
        }
    }
}

/// A finding's culprits, likeliest first.
pub fn culprit_ids(finding: &Value) -> Vec<&str> {
    let culprits = finding["culprits"].as_array().expect("a list of culprits");
    culprits
        .iter()
        .map(|culprit| culprit["id"].as_str().expect("an id"))
        .collect()
}
