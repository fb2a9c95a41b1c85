//! A real Alertmanager with the shipped config, and the webhook that it notifies.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::{Json, Router, routing};
use serde_json::Value;
use tokio::net::TcpListener;

use super::prometheus::LINGER;
use super::{
    Folder, PATIENCE, Port, Process, ensure, eventually, eventually_within, http, programs,
    unprivileged,
};

const CONFIG: &str = include_str!("../../deploy/alertmanager.yml");

type Inbox = Arc<Mutex<Vec<Value>>>;

pub struct Alertmanager {
    process: Process,
    port: Port,
    inbox: Inbox,
    _folder: Folder,
}

impl Alertmanager {
    /// A group that changes notifies again after 2 s instead of a minute, so that a needless page shows at once.
    pub async fn start() -> Alertmanager {
        let inbox = Inbox::default();
        let mut config = CONFIG.to_owned();
        for (shipped, ours) in [
            (
                "127.0.0.1:5001",
                serve_webhook(inbox.clone()).await.as_str(),
            ),
            ("group_interval: 1m", "group_interval: 2s"),
        ] {
            assert!(config.contains(shipped), "the config lacks {shipped}");
            config = config.replace(shipped, ours);
        }
        let (folder, port) = (Folder::new("alertmanager"), Port::free());
        folder.write("alertmanager.yml", config);
        // Where tests/install has made it look for its templates.
        std::os::unix::fs::symlink(
            programs::debian_path("alertmanager", "usr"),
            folder.join(".usr"),
        )
        .unwrap();
        let mut command = unprivileged(programs::debian("prometheus-alertmanager"), &folder);
        command
            .args(["--config.file=alertmanager.yml", "--storage.path=data"])
            .arg("--cluster.listen-address=")
            .arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let mut alertmanager = Alertmanager {
            process: Process::spawn(&mut command, folder.join("alertmanager.log")),
            port,
            inbox,
            _folder: folder,
        };
        let ready = format!("http://{}/-/ready", alertmanager.address());
        alertmanager
            .process
            .until_ready(async || http::probe(&ready).await)
            .await;
        alertmanager
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The webhook bodies that this receiver has had, oldest first.
    pub fn notifications(&self, receiver: &str) -> Vec<Value> {
        let mut all = self.inbox.lock().unwrap().clone();
        all.retain(|notification| notification["receiver"] == receiver);
        all
    }

    /// Waits for the pager's first notification that something fires.
    pub async fn page(&self) -> Value {
        self.first_page("firing", PATIENCE).await
    }

    /// Waits for the pager's first notification that all is resolved.
    pub async fn all_clear(&self) -> Value {
        self.first_page("resolved", PATIENCE + LINGER).await
    }

    async fn first_page(&self, status: &str, limit: Duration) -> Value {
        let what = format!("a page that says {status}");
        eventually_within(limit, &what, async || {
            let pages = self.notifications("pager");
            let found = pages.iter().find(|page| page["status"] == status);
            found.cloned().ok_or_else(|| format!("{pages:#?}"))
        })
        .await
    }

    /// Waits until that receiver has been told of exactly these alerts, one to a notification, and returns them.
    pub async fn until_told(&self, receiver: &str, names: &[&str]) -> Vec<Value> {
        eventually(&format!("{names:?} at {receiver}"), async || {
            let told = self.notifications(receiver);
            let mut alerts = Vec::from_iter(
                told.iter()
                    .flat_map(|one| one["alerts"].as_array().unwrap().clone()),
            );
            alerts.sort_by_key(|alert| alert["labels"]["alertname"].to_string());
            let told_names = Vec::from_iter(
                alerts
                    .iter()
                    .map(|alert| alert["labels"]["alertname"].as_str().unwrap()),
            );
            ensure(told_names == names && told.len() == names.len(), &told).map(|()| alerts.clone())
        })
        .await
    }
}

/// Serves until the runtime ends, and returns its address.
async fn serve_webhook(inbox: Inbox) -> String {
    async fn receive(State(inbox): State<Inbox>, Json(body): Json<Value>) {
        inbox.lock().unwrap().push(body);
    }
    let router = Router::new()
        .route("/{receiver}", routing::post(receive))
        .with_state(inbox);
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen");
    let address = listener.local_addr().expect("an address").to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}
