//! The Helm chart, rendered by Helm. No cluster runs here, so its pods are played by local daemons.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::*;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm/dbtriage");

async fn helm(arguments: &[&str], values: &Value) -> Outcome {
    let folder = Folder::new("helm");
    let mut command = programs::conda("helm", "helm");
    command
        .env("HOME", folder.path())
        .args(arguments)
        .args([CHART, "--namespace=monitoring", "--values"])
        .arg(folder.write("values.json", values.to_string()));
    outcome_of(&mut command).await
}

/// The manifests, by `Kind/name`. Helm's linter must accept them too.
async fn render(values: &Value) -> BTreeMap<String, Value> {
    let lint = helm(&["lint", "--strict"], values).await;
    assert_eq!(lint.code, Some(0), "{}", lint.text());
    let rendered = helm(&["template", "dbtriage"], values).await;
    assert_eq!(rendered.code, Some(0), "{}", rendered.text());
    let named = |manifest: Value| {
        let (kind, name) = (&manifest["kind"], &manifest["metadata"]["name"]);
        (format!("{}/{}", text(kind), text(name)), manifest)
    };
    serde_norway::Deserializer::from_str(&rendered.stdout)
        .map(|document| named(Value::deserialize(document).unwrap()))
        .collect()
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

/// Does what a kubelet would: lays the config and the secrets out, and runs the container's arguments.
async fn start_pod(manifests: &BTreeMap<String, Value>, index: usize) -> Daemon {
    let folder = Folder::new("pod");
    let files = |name: &str| manifests[name]["data"].as_object().unwrap();
    for (name, contents) in files("ConfigMap/dbtriage") {
        folder.write(name, text(contents));
    }
    for (name, contents) in files("Secret/dbtriage") {
        folder.write(name, BASE64_STANDARD.decode(text(contents)).unwrap());
    }
    let container = &manifests["StatefulSet/dbtriage"]["spec"]["template"]["spec"]["containers"][0];
    let arguments = (container["args"].as_array().unwrap().iter().map(text))
        .filter(|argument| !argument.starts_with("--web.listen-address"))
        .map(|argument| {
            argument
                .replace("$(SHARD)", &index.to_string())
                .replace("/etc/dbtriage", folder.path().to_str().unwrap())
        });
    let mut command = dbtriage();
    command
        .args(arguments)
        .env("STATE_DIRECTORY", folder.path());
    Daemon::spawn(&mut command, folder).await
}

drill!(its_shards_watch_each_target_once, postgres_18);
async fn its_shards_watch_each_target_once(server: &Server) {
    let names = ["a", "b", "c", "d", "e", "f"];
    server
        .run("CREATE ROLE watcher LOGIN PASSWORD 'p\"a$s' IN ROLE pg_monitor")
        .await;
    let config = names.iter().fold(Config::default(), |config, name| {
        config
            .target(name, &server.url_as("watcher"))
            .with("password_file", "db.password")
    });
    let values =
        json!({"config": config.to_string(), "secrets": {"db.password": "p\"a$s"}, "shards": 2});
    let manifests = render(&values).await;
    assert_eq!(manifests["StatefulSet/dbtriage"]["spec"]["replicas"], 2);

    let mut watched = Vec::new();
    for index in 0..2 {
        let metrics = start_pod(&manifests, index).await.metrics().await;
        let address = format!("http://dbtriage-{index}.dbtriage.monitoring.svc:10987");
        assert!(metrics.sum("web_info", &[("external_url", &address)]) > 0.0);
        for series in metrics.matching("up", &[]) {
            assert_eq!(series.value, 1.0, "{series:?}");
            watched.push(series.labels["target"].clone());
        }
    }
    watched.sort();
    assert_eq!(watched, names);
}

#[tokio::test]
async fn it_carries_the_rules_and_the_dashboards() {
    let manifests = render(&json!({
        "config": "[[target]]\nurl = 'postgres://db.example'\n",
        "shards": 2,
        "existingSecrets": ["passwords"],
        "web": {"configFile": "web.yml", "tls": true, "clientCertificates": true},
        "persistence": {"enabled": false},
        "allowFrom": [{"podSelector": {}}],
        "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true, "disabled": ["DbtriageUnusedIndex"], "runbookUrl": "https://wiki.example/db"},
        "dashboards": {"enabled": true},
    }))
    .await;

    let monitor = &manifests["ServiceMonitor/dbtriage"];
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    assert_eq!(monitor["spec"]["endpoints"][0]["scheme"], "https");
    for (label, value) in monitor["spec"]["selector"]["matchLabels"]
        .as_object()
        .unwrap()
    {
        let service = &manifests["Service/dbtriage"];
        assert_eq!(&service["metadata"]["labels"][label], value);
    }
    assert!(manifests.contains_key("NetworkPolicy/dbtriage"));

    let rules = manifests["PrometheusRule/dbtriage"]["spec"].to_string();
    let folder = Folder::new("rules");
    let file = folder.write("rules.yml", &rules);
    run_to_end(
        programs::debian("promtool")
            .args(["check", "rules"])
            .arg(file),
    );
    assert!(rules.contains("https://wiki.example/db#dbtriagemetadatalockqueue"));
    assert!(rules.contains(r#"instance=\"dbtriage-1\""#));
    assert!(!rules.contains("DbtriageUnusedIndex"));

    let dashboards = &manifests["ConfigMap/dbtriage-dashboards"]["data"];
    assert_eq!(
        dashboards["dbtriage-locks.json"],
        include_str!("../../dashboards/locks.json")
    );
}

#[tokio::test]
async fn mistakes_in_its_values_are_named() {
    for (values, expected) in [
        (json!({}), "--set-file config"),
        (json!({"config": "#", "shard": 2}), "shard"),
        (json!({"config": "#", "shards": 0}), "shards"),
        (json!({"config": "#", "web": {"tls": true}}), "configFile"),
        (
            json!({"config": "#", "prometheusRule": {"enabled": true, "disabled": ["Typo"]}}),
            "no alert Typo",
        ),
    ] {
        let outcome = helm(&["template", "dbtriage"], &values).await;
        assert!(
            outcome.code != Some(0) && outcome.stderr.contains(expected),
            "{outcome:#?}"
        );
    }
}

#[tokio::test]
async fn it_has_the_programs_version() {
    let manifests = render(&json!({"config": "#"})).await;
    let pod = &manifests["StatefulSet/dbtriage"]["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["image"],
        concat!("dbtriage:", env!("CARGO_PKG_VERSION"))
    );
}
