# Commits that wait for a replica.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: a stall pages and names the replica, and one that semi-sync's own time-out ends does not
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="commits_stalled",level="critical",object="standby-1",team="pay"}
        values: 1x1 stale _x3 1x9
    alert_rule_test:
      - {alertname: DbtriageCommitsStalled, eval_time: 15s, exp_alerts: []}
      - alertname: DbtriageCommitsStalled
        eval_time: 45s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: commits_stalled, team: pay}
            exp_annotations:
              summary: "db: commits stalled on standby-1"
              description: Commits wait for a replica that does not answer. Restore it, and end none of the sessions.
              runbook_url: docs/runbook.md#dbtriagecommitsstalled
              incidents_url: /incidents?target=db&kind=commits_stalled
