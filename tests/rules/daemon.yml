# dbtriage itself: stuck, down, missing or misconfigured.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 30s

tests:
  - name: polls that stop fire with the target's own labels, outlast the daemon, and end when they go on
    interval: 30s
    input_series:
      - series: dbtriage_last_poll_timestamp_seconds{job="j",instance="a",target="db",team="pay"}
        values: 0+30x4 120x5 stale _x8 600+30x5
      - series: up{job="j",instance="a"}
        values: 1x10 0x8 1x5
    alert_rule_test:
      - {alertname: DbtriagePollsStale, eval_time: 210s, exp_alerts: []}
      - alertname: DbtriagePollsStale
        eval_time: 270s
        exp_alerts: &stale
          - exp_labels: {severity: critical, job: j, instance: a, target: db, team: pay}
            exp_annotations:
              summary: "db: dbtriage has stopped polling"
              description: No poll has ended for two minutes, so what dbtriage says about this target is old.
              runbook_url: /runbook#dbtriagepollsstale
              incidents_url: /incidents?target=db
      - {alertname: DbtriagePollsStale, eval_time: 9m, exp_alerts: *stale}
      - {alertname: DbtriagePollsStale, eval_time: 11m, exp_alerts: []}

  - name: a clock that is a day behind, and a target that was removed, are quiet
    interval: 30s
    input_series:
      - series: dbtriage_last_poll_timestamp_seconds{target="skewed"}
        values: -86400+30x20
      - series: dbtriage_last_poll_timestamp_seconds{target="removed"}
        values: 0+30x6 stale
    alert_rule_test:
      - {alertname: DbtriagePollsStale, eval_time: 5m, exp_alerts: []}
      - {alertname: DbtriagePollsStale, eval_time: 330s, exp_alerts: []}

  - name: a dead daemon fires under any job name for as long as it is dead, and is not also absent
    interval: 30s
    input_series:
      - series: dbtriage_build_info{job="databases",instance="a",version="1",team="pay"}
        values: 1x2 stale _x59 1x5
      - series: up{job="databases",instance="a",team="pay"}
        values: 1x2 0x59 1x5
    alert_rule_test:
      - {alertname: DbtriageDown, eval_time: 2m, exp_alerts: []}
      - alertname: DbtriageDown
        eval_time: 150s
        exp_alerts: &down
          - exp_labels: {severity: critical, job: databases, instance: a, team: pay}
            exp_annotations: &down_annotations
              summary: "a: Prometheus cannot scrape dbtriage"
              description: No new alert can fire for this daemon's targets. Those that were firing stay firing.
              runbook_url: /runbook#dbtriagedown
      - {alertname: DbtriageDown, eval_time: 30m, exp_alerts: *down}
      - {alertname: DbtriageAbsent, eval_time: 30m, exp_alerts: []}
      - {alertname: DbtriageDown, eval_time: 33m, exp_alerts: []}

  - name: a daemon that never answered is known by its job, and another exporter or a restart is quiet
    interval: 30s
    input_series:
      - series: up{job="dbtriage",instance="a"}
        values: 0x5
      - series: up{job="node",instance="a"}
        values: 0x5
      - series: up{job="dbtriage",instance="restarts"}
        values: 1 0 0 1 1
    alert_rule_test:
      - alertname: DbtriageDown
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: critical, job: dbtriage, instance: a}
            exp_annotations: *down_annotations

  - name: a daemon that service discovery loses fires, whatever labels it had, and a short gap is quiet
    interval: 30s
    input_series:
      - series: dbtriage_build_info{job="dbtriage",instance="a",version="1",team="pay"}
        values: 1 stale _ 1x2 stale
    alert_rule_test:
      - {alertname: DbtriageAbsent, eval_time: 150s, exp_alerts: []}
      - {alertname: DbtriageAbsent, eval_time: 270s, exp_alerts: []}
      - alertname: DbtriageAbsent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: dbtriage is not among Prometheus's scrape targets
              description: The scrape job is missing, or service discovery does not find the daemon, so no alert can fire.
              runbook_url: /runbook#dbtriageabsent

  - name: a refused config fires until it is fixed, and a typo that is fixed at once is quiet
    interval: 30s
    input_series:
      - series: dbtriage_config_last_reload_successful{instance="a",team="pay"}
        values: 0x11 1x5
      - series: dbtriage_config_last_reload_successful{instance="b"}
        values: 0x3 1x13
    alert_rule_test:
      - alertname: DbtriageConfigRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, team: pay}
            exp_annotations:
              summary: "a: dbtriage has refused its new config"
              description: The earlier config stays in use, but the daemon would not start again. Its log names the mistake.
              runbook_url: /runbook#dbtriageconfigrefused
      - {alertname: DbtriageConfigRefused, eval_time: 7m, exp_alerts: []}
