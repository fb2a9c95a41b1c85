# The rules that go by raw series of the storage engine.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a growing history list fires with the target's own labels, and lasts while its collector is blind
    interval: 1m
    input_series:
      - series: dbtriage_innodb_history_list_length{target="db",team="pay"}
        values: 95000+10000x12 stale _x16 50x9
      - series: dbtriage_collector_up{target="db",collector="history_list",team="pay"}
        values: 1x12 0x16 1x9
    alert_rule_test:
      - {alertname: DbtriageHistoryListGrowing, eval_time: 10m, exp_alerts: []}
      - alertname: DbtriageHistoryListGrowing
        eval_time: 11m
        exp_alerts: &history
          - exp_labels: {severity: warning, target: db, team: pay}
            exp_annotations:
              summary: "db: InnoDB's history list is long and still growing"
              description: Purge is held back or cannot keep up, so reads slow down and undo takes more disk.
              runbook_url: /runbook#dbtriagehistorylistgrowing
              incidents_url: /incidents?target=db
      - {alertname: DbtriageHistoryListGrowing, eval_time: 29m, exp_alerts: *history}
      - {alertname: DbtriageHistoryListGrowing, eval_time: 32m, exp_alerts: []}

  - name: a long list that drains and a short one that grows are quiet
    interval: 1m
    input_series:
      - series: dbtriage_innodb_history_list_length{target="draining"}
        values: 900000-10000x20
      - series: dbtriage_innodb_history_list_length{target="short"}
        values: 0+1000x20
    alert_rule_test:
      - {alertname: DbtriageHistoryListGrowing, eval_time: 20m, exp_alerts: []}

  - name: a drop fires with the target's own labels, and lasts through blindness and until the ratio recovers
    interval: 1m
    input_series:
      - series: dbtriage_buffer_pool_hit_ratio{target="db",team="pay"}
        values: 0.999x59 0.8x239 stale _x9 0.999x9
      - series: dbtriage_collector_up{target="db",collector="buffer_pool",team="pay"}
        values: 1x299 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageHitRatioDrop, eval_time: 74m, exp_alerts: []}
      - alertname: DbtriageHitRatioDrop
        eval_time: 75m
        exp_alerts: &drop
          - exp_labels: {severity: warning, target: db, team: pay}
            exp_annotations:
              summary: "db: the buffer pool's hit ratio has dropped below 95%"
              description: Many more reads miss the buffer pool than in the hours before.
              runbook_url: /runbook#dbtriagehitratiodrop
              incidents_url: /incidents?target=db
      - {alertname: DbtriageHitRatioDrop, eval_time: 299m, exp_alerts: *drop}
      - {alertname: DbtriageHitRatioDrop, eval_time: 309m, exp_alerts: *drop}
      - {alertname: DbtriageHitRatioDrop, eval_time: 312m, exp_alerts: []}

  - name: a ratio that is always low, a short scan, a warm-up and an idle server are quiet
    interval: 1m
    input_series:
      - series: dbtriage_buffer_pool_hit_ratio{target="always-low"}
        values: 0.9x89
      - series: dbtriage_buffer_pool_hit_ratio{target="scan"}
        values: 0.999x59 0.5x9 0.999x19
      - series: dbtriage_buffer_pool_hit_ratio{target="restarted"}
        values: 0.999x59 0.7x29
      - series: dbtriage_buffer_pool_requests_total{target="restarted"}
        values: 0+9000x59 0+9000x29
      - series: dbtriage_buffer_pool_hit_ratio{target="idle"}
        values: 0.999x59 0.5 stale
    alert_rule_test:
      - {alertname: DbtriageHitRatioDrop, eval_time: 76m, exp_alerts: []}
      - {alertname: DbtriageHitRatioDrop, eval_time: 85m, exp_alerts: []}

  - name: blocked purge stands in for the alert on the raw list
    interval: 1m
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",team="pay",kind="purge_blocked",level="warning"}
        values: 0+60x20
      - series: dbtriage_innodb_history_list_length{target="db",team="pay"}
        values: 200000+10000x20
    alert_rule_test:
      - {alertname: DbtriageHistoryListGrowing, eval_time: 20m, exp_alerts: []}

  - name: an alert on the raw list that fired first is not resolved by the finding
    interval: 1m
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",team="pay",kind="purge_blocked",level="warning"}
        values: _x14 0+60x10
      - series: dbtriage_innodb_history_list_length{target="db",team="pay"}
        values: 200000+10000x25
    alert_rule_test:
      - {alertname: DbtriageHistoryListGrowing, eval_time: 25m, exp_alerts: *history}

  - name: thrashing stands in for the drop in the ratio
    interval: 1m
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",team="pay",kind="buffer_pool_thrashing",level="warning"}
        values: _x60 0+60x30
      - series: dbtriage_buffer_pool_hit_ratio{target="db",team="pay"}
        values: 0.999x59 0.8x30
    alert_rule_test:
      - {alertname: DbtriageHitRatioDrop, eval_time: 80m, exp_alerts: []}
