//! A real Prometheus that scrapes a daemon and evaluates the shipped alert rules.

use std::time::Duration;

use serde_json::Value;

use super::{
    Daemon, Folder, PATIENCE, Port, Process, ensure, eventually, eventually_within, http, programs,
    unprivileged,
};

const RULES: &str = include_str!("../../deploy/alerts.yml");

/// How long an alert outlasts its cause.
pub const LINGER: Duration = Duration::from_secs(20);

const SLOWEST_SCRAPE: Duration = Duration::from_secs(60);

pub struct Prometheus {
    process: Process,
    port: Port,
    folder: Folder,
}

impl Prometheus {
    /// Scrapes and evaluates every 5 s. Returns once the first scrape is stored.
    pub async fn start(daemon: &Daemon) -> Prometheus {
        Prometheus::scraping_every("5s", "prometheus", daemon).await
    }

    /// Like [`Prometheus::start`], with this entry of `scrape_configs`.
    pub async fn with_job(job: Value) -> Prometheus {
        Prometheus::of_package("prometheus", "5s", job).await
    }

    /// The one that `tests/install` calls `package`, which scrapes and evaluates at that interval unless told otherwise.
    pub async fn scraping_every(interval: &str, package: &str, daemon: &Daemon) -> Prometheus {
        let job = serde_json::json!({"job_name": "dbtriage", "static_configs": [{"targets": [daemon.address()]}]});
        Prometheus::of_package(package, interval, job).await
    }

    async fn of_package(package: &str, interval: &str, job: Value) -> Prometheus {
        let folder = Folder::new("prometheus");
        folder.write("alerts.yml", RULES);
        let config = serde_json::json!({
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": ["alerts.yml"],
            "scrape_configs": [job],
        });
        folder.write("prometheus.yml", config.to_string());

        let port = Port::free();
        let pages = programs::debian_path(package, "usr/share/prometheus/web");
        let program = programs::debian_path(package, "usr/bin/prometheus");
        let mut command = unprivileged(programs::unpacked(package, &program), &folder);
        command
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .arg(format!("--web.local-assets={}", pages.display()));
        let process = Process::spawn(&mut command, folder.join("prometheus.log"));
        let mut prometheus = Prometheus {
            process,
            port,
            folder,
        };
        let ready = prometheus.url("/-/ready");
        prometheus
            .process
            .until_ready(async || http::probe(&ready).await)
            .await;
        prometheus.until_result("up == 1").await;
        prometheus
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    /// Adds the Alertmanager at that address to the config, and waits until Prometheus has found it.
    pub async fn send_alerts_to(&self, address: &str) {
        let text = std::fs::read(self.folder.join("prometheus.yml")).expect("read the config");
        let mut config: Value = serde_json::from_slice(&text).expect("the config is JSON");
        config["alerting"] =
            serde_json::json!({"alertmanagers": [{"static_configs": [{"targets": [address]}]}]});
        self.folder.write("prometheus.yml", config.to_string());
        self.process.signal("HUP");
        eventually("Prometheus to find Alertmanager", async || {
            let known = http::get(&self.url("/api/v1/alertmanagers")).await.ok();
            ensure(known.contains(address), known)
        })
        .await;
    }

    /// The result of an instant query.
    pub async fn query(&self, expression: &str) -> Vec<Value> {
        let encoded: String = url::form_urlencoded::byte_serialize(expression.as_bytes()).collect();
        let reply = http::get(&self.url(&format!("/api/v1/query?query={encoded}")))
            .await
            .json();
        reply["data"]["result"]
            .as_array()
            .expect("a vector")
            .clone()
    }

    /// Waits until an instant query has a result.
    pub async fn until_result(&self, expression: &str) -> Vec<Value> {
        self.until_result_within(PATIENCE + SLOWEST_SCRAPE, expression)
            .await
    }

    async fn until_result_within(&self, limit: Duration, expression: &str) -> Vec<Value> {
        eventually_within(limit, expression, async || {
            let result = self.query(expression).await;
            if result.is_empty() {
                Err("no result".into())
            } else {
                Ok(result)
            }
        })
        .await
    }

    /// Waits until a target has been down for so long that an alert that merely lingered would have ended.
    pub async fn until_long_down(&self) {
        let outage = LINGER + Duration::from_secs(15);
        let down = format!("max_over_time(dbtriage_up[{}s]) == 0", outage.as_secs());
        self.until_result_within(PATIENCE + outage, &down).await;
    }

    /// Pending and firing alerts, each with `state`, `labels` and `annotations`.
    pub async fn alerts(&self) -> Vec<Value> {
        let reply = http::get(&self.url("/api/v1/alerts")).await.json();
        reply["data"]["alerts"]
            .as_array()
            .expect("a list of alerts")
            .clone()
    }

    /// Waits until the alert of that name fires for that target.
    pub async fn firing(&self, name: &str, target: &str) -> Value {
        self.firing_with(name, "target", target).await
    }

    pub async fn firing_on(&self, name: &str, object: &str) -> Value {
        self.firing_with(name, "object", object).await
    }

    async fn firing_with(&self, name: &str, label: &str, value: &str) -> Value {
        eventually(&format!("{name} to fire for {value}"), async || {
            let alerts = self.alerts().await;
            let found = alerts.iter().find(|alert| {
                let labels = &alert["labels"];
                alert["state"] == "firing" && labels["alertname"] == name && labels[label] == value
            });
            found
                .cloned()
                .ok_or_else(|| format!("{:#}", Value::from(alerts)))
        })
        .await
    }
}
