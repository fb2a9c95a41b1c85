# What dbtriage cannot reach or see.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 30s

tests:
  - name: a missing grant fires with the target's own labels, and lasts while the target is down
    interval: 30s
    input_series:
      - series: dbtriage_findings{target="db",kind="blind_spot",level="warning",team="pay"}
        values: _ 1x11 stale
      - series: dbtriage_up{target="db",team="pay"}
        values: 1x12 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageBlindSpot, eval_time: 5m, exp_alerts: []}
      - alertname: DbtriageBlindSpot
        eval_time: 330s
        exp_alerts: &blind_spot
          - exp_labels: {severity: warning, target: db, kind: blind_spot, team: pay}
            exp_annotations:
              summary: "db: blind spot"
              description: >-
                dbtriage cannot see some sessions or locks, so other alerts may stay silent. The finding says what fixes
                it.
              runbook_url: docs/runbook.md#dbtriageblindspot
              incidents_url: /incidents?target=db&kind=blind_spot
      - {alertname: DbtriageBlindSpot, eval_time: 11m, exp_alerts: *blind_spot}
      - {alertname: DbtriageBlindSpot, eval_time: 14m, exp_alerts: []}

  - name: a missing optional extension is quiet
    interval: 30s
    input_series:
      - series: dbtriage_findings{target="db",kind="blind_spot",level="info"}
        values: 1x20
    alert_rule_test:
      - {alertname: DbtriageBlindSpot, eval_time: 10m, exp_alerts: []}

  - name: a dead server fires with the target's own labels, until it answers
    interval: 30s
    input_series:
      - series: dbtriage_up{target="db",engine="mysql",team="pay"}
        values: 1 0x3 1x3
    alert_rule_test:
      - {alertname: DbtriageTargetDown, eval_time: 1m, exp_alerts: []}
      - alertname: DbtriageTargetDown
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, engine: mysql, team: pay}
            exp_annotations:
              summary: "db: dbtriage cannot reach the server"
              description: The server is down, hung or refusing dbtriage's login. The target_down finding says which.
              runbook_url: docs/runbook.md#dbtriagetargetdown
              incidents_url: /incidents?target=db
      - {alertname: DbtriageTargetDown, eval_time: 3m, exp_alerts: []}

  - name: a quick restart is quiet
    interval: 30s
    input_series:
      - series: dbtriage_up{target="db",engine="mysql"}
        values: 1 0 0 1 1
    alert_rule_test:
      - {alertname: DbtriageTargetDown, eval_time: 1m, exp_alerts: []}
      - {alertname: DbtriageTargetDown, eval_time: 90s, exp_alerts: []}
