//! Every finding has a rule, and every rule has a runbook entry and tests.

use dbtriage::report::Kind;
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::{assert_none, files, list, parse, read, text};

fn alerts() -> Vec<Value> {
    let mut rules = list(&parse("deploy/alerts.yml")["groups"][0]["rules"]).to_vec();
    rules.retain(|rule| rule["alert"].is_string());
    assert!(!rules.is_empty());
    rules
}

fn is_about_a_target(alert: &Value) -> bool {
    let of_the_daemon = ["DbtriageDown", "DbtriageAbsent", "DbtriageConfigRefused"];
    !of_the_daemon.contains(&text(&alert["alert"]))
}

#[test]
fn every_kind_of_finding_has_a_rule() {
    let alerts = alerts();
    for kind in Kind::iter() {
        let condition = format!("dbtriage:open_seconds{{kind=\"{kind}\"");
        let covers = |alert: &Value| text(&alert["expr"]).contains(&condition);
        assert!(alerts.iter().any(covers), "no rule covers {kind}");
    }
}

#[test]
fn every_alert_has_a_severity_its_texts_and_its_links() {
    for alert in alerts() {
        let (name, annotations) = (text(&alert["alert"]), &alert["annotations"]);
        let severity = text(&alert["labels"]["severity"]);
        assert!(
            ["critical", "warning", "{{ $labels.level }}"].contains(&severity),
            "{name}"
        );
        assert!(annotations["summary"].is_string(), "{name}");
        assert!(annotations["description"].is_string(), "{name}");
        assert!(
            text(&annotations["runbook_url"])
                .ends_with(&format!("}}}}/runbook#{}", name.to_lowercase())),
            "{name}"
        );
        assert_eq!(
            annotations["incidents_url"].is_string(),
            is_about_a_target(&alert),
            "{name}"
        );
    }
}

#[test]
fn the_runbook_has_one_entry_for_each_alert() {
    let (alerts, runbook) = (alerts(), read("docs/runbook.md"));
    let mut names: Vec<_> = alerts.iter().map(|alert| text(&alert["alert"])).collect();
    let headings = runbook.lines().filter_map(|line| line.strip_prefix("## "));
    let mut entries: Vec<_> = headings.collect();
    names.sort_unstable();
    entries.sort_unstable();
    assert_eq!(entries, names);
}

#[test]
fn every_alert_is_tested_firing_with_a_label_of_the_users_and_quiet() {
    let suites: Vec<_> = files("tests/rules", "yml").iter().map(parse).collect();
    let checks: Vec<_> = (suites.iter())
        .flat_map(|suite| list(&suite["tests"]))
        .flat_map(|case| list(&case["alert_rule_test"]))
        .collect();
    let mut faults = Vec::new();
    for alert in alerts() {
        let name = text(&alert["alert"]);
        let expectations: Vec<_> = (checks.iter())
            .filter(|check| check["alertname"] == name)
            .map(|check| list(&check["exp_alerts"]))
            .collect();
        if !expectations.iter().any(|firing| firing.is_empty()) {
            faults.push(format!("no test expects {name} to be quiet"));
        }
        // What is absent has no labels.
        let keeps_label =
            |firing: &Value| firing["exp_labels"]["team"].is_string() || name == "DbtriageAbsent";
        if !expectations.into_iter().flatten().any(keeps_label) {
            faults.push(format!(
                "no test expects {name} to fire with the label team"
            ));
        }
    }
    assert_none(&faults);
}
