# Critical incidents that did not page.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: one that fell between two scrapes is told for five minutes
    interval: 1m
    input_series:
      - series: dbtriage_cause_ended_critical_seconds{target="db",kind="row_lock_queue",object="t",team="pay"}
        values: _ 55x4 stale
    alert_rule_test:
      - {alertname: DbtriageMissedIncident, eval_time: 55s, exp_alerts: []}
      - alertname: DbtriageMissedIncident
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: row_lock_queue, object: t, team: pay}
            exp_annotations:
              summary: "db: row lock queue on t was critical for 55s, and has ended"
              description: It was critical, and ended before it could page. The record says who caused it.
              runbook_url: /runbook#dbtriagemissedincident
              incidents_url: /incidents?target=db&kind=row_lock_queue
      - alertname: DbtriageMissedIncident
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: row_lock_queue, object: t, team: pay}
            exp_annotations:
              summary: "db: row lock queue on t was critical for 55s, and has ended"
              description: It was critical, and ended before it could page. The record says who caused it.
              runbook_url: /runbook#dbtriagemissedincident
              incidents_url: /incidents?target=db&kind=row_lock_queue
      - {alertname: DbtriageMissedIncident, eval_time: 7m, exp_alerts: []}

  - name: one that paged is not told again, but the next one is
    interval: 1m
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="row_lock_queue",object="t",team="pay",level="critical"}
        values: 20 stale
      - series: dbtriage_cause_ended_critical_seconds{target="db",kind="row_lock_queue",object="t",team="pay"}
        values: _ 31 31 40
    alert_rule_test:
      - {alertname: DbtriageMissedIncident, eval_time: 1m, exp_alerts: []}
      - {alertname: DbtriageMissedIncident, eval_time: 175s, exp_alerts: []}
      - alertname: DbtriageMissedIncident
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: row_lock_queue, object: t, team: pay}
            exp_annotations:
              summary: "db: row lock queue on t was critical for 40s, and has ended"
              description: It was critical, and ended before it could page. The record says who caused it.
              runbook_url: /runbook#dbtriagemissedincident
              incidents_url: /incidents?target=db&kind=row_lock_queue

  - name: nor is it with quick scrapes
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="row_lock_queue",object="t",team="pay",level="critical"}
        values: 7 12 stale
      - series: dbtriage_cause_ended_critical_seconds{target="db",kind="row_lock_queue",object="t",team="pay"}
        values: _ _ 14x59
    alert_rule_test:
      - {alertname: DbtriageMissedIncident, eval_time: 10s, exp_alerts: []}
      - {alertname: DbtriageMissedIncident, eval_time: 1m, exp_alerts: []}
      - {alertname: DbtriageMissedIncident, eval_time: 5m, exp_alerts: []}

  - name: a server's quick restart is quiet
    interval: 5s
    input_series:
      - series: dbtriage_cause_ended_critical_seconds{target="db",kind="target_down"}
        values: 12x3
    alert_rule_test:
      - {alertname: DbtriageMissedIncident, eval_time: 10s, exp_alerts: []}
