# Metadata locks and DDL.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: a pile-up fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="metadata_lock_queue",level="warning",object="shop.orders",application_name="checkout",team="pay"}
        values: _ 1x3 stale
      - series: dbtriage_collector_up{target="db",collector="locks",team="pay"}
        values: 1x4 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 10s, exp_alerts: []}
      - alertname: DbtriageMetadataLockQueue
        eval_time: 15s
        exp_alerts: &metadata_lock_queue
          - exp_labels: {severity: critical, target: db, kind: metadata_lock_queue, object: shop.orders, team: pay}
            exp_annotations:
              summary: "db: metadata lock queue on shop.orders caused by checkout"
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue
      - {alertname: DbtriageMetadataLockQueue, eval_time: 70s, exp_alerts: *metadata_lock_queue}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 2m, exp_alerts: []}

  - name: a DDL that waits a few seconds pages no one
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="metadata_lock_queue",level="warning",object="shop.orders",application_name="checkout"}
        values: 1x1 stale
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 10s, exp_alerts: []}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 15s, exp_alerts: []}

  - name: a table copy fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="blocking_ddl",level="warning",object="shop.orders",application_name="checkout",team="pay"}
        values: _ 1x3 stale
      - series: dbtriage_collector_up{target="db",collector="locks",team="pay"}
        values: 1x4 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageBlockingDdl, eval_time: 10s, exp_alerts: []}
      - alertname: DbtriageBlockingDdl
        eval_time: 15s
        exp_alerts: &blocking_ddl
          - exp_labels: {severity: critical, target: db, kind: blocking_ddl, object: shop.orders, team: pay}
            exp_annotations:
              summary: "db: blocking DDL on shop.orders caused by checkout"
              description: >-
                A schema change is copying the table, and writes wait until it ends. Check its progress, then wait or
                cancel it.
              runbook_url: docs/runbook.md#dbtriageblockingddl
              incidents_url: /incidents?target=db&kind=blocking_ddl
      - {alertname: DbtriageBlockingDdl, eval_time: 70s, exp_alerts: *blocking_ddl}
      - {alertname: DbtriageBlockingDdl, eval_time: 2m, exp_alerts: []}

  - name: a copy that is over in seconds pages no one
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="blocking_ddl",level="warning",object="shop.orders",application_name="checkout"}
        values: 1x1 stale
    alert_rule_test:
      - {alertname: DbtriageBlockingDdl, eval_time: 10s, exp_alerts: []}
      - {alertname: DbtriageBlockingDdl, eval_time: 15s, exp_alerts: []}

  - name: a DROP that waits for its second table fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="metadata_deadlock_risk",level="warning",object="shop.orders",application_name="checkout",team="pay"}
        values: _ 1x3 stale
      - series: dbtriage_collector_up{target="db",collector="locks",team="pay"}
        values: 1x4 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageMetadataDeadlockRisk, eval_time: 10s, exp_alerts: []}
      - alertname: DbtriageMetadataDeadlockRisk
        eval_time: 15s
        exp_alerts: &metadata_deadlock_risk
          - exp_labels: {severity: warning, target: db, kind: metadata_deadlock_risk, object: shop.orders, team: pay}
            exp_annotations:
              summary: "db: metadata deadlock risk on shop.orders caused by checkout"
              description: >-
                A DDL holds one exclusive metadata lock and waits for another, so transactions that use both tables can
                fail.
              runbook_url: docs/runbook.md#dbtriagemetadatadeadlockrisk
              incidents_url: /incidents?target=db&kind=metadata_deadlock_risk
      - {alertname: DbtriageMetadataDeadlockRisk, eval_time: 70s, exp_alerts: *metadata_deadlock_risk}
      - {alertname: DbtriageMetadataDeadlockRisk, eval_time: 100s, exp_alerts: []}

  - name: a DROP that soon gets its locks is quiet
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="metadata_deadlock_risk",level="warning",object="shop.orders",application_name="checkout"}
        values: 1x1 stale
    alert_rule_test:
      - {alertname: DbtriageMetadataDeadlockRisk, eval_time: 10s, exp_alerts: []}
      - {alertname: DbtriageMetadataDeadlockRisk, eval_time: 15s, exp_alerts: []}

  - name: one metadata deadlock fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="metadata_deadlock",level="warning",team="pay"}
        values: _ 1x1 stale
      - series: dbtriage_collector_up{target="db",collector="metadata_deadlocks",team="pay"}
        values: 1x2 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageMetadataDeadlock, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageMetadataDeadlock
        eval_time: 5s
        exp_alerts: &metadata_deadlock
          - exp_labels: {severity: warning, target: db, kind: metadata_deadlock, team: pay}
            exp_annotations:
              summary: "db: metadata deadlock"
              description: >-
                A transaction was rolled back in a deadlock over metadata locks, which InnoDB does not report.
              runbook_url: docs/runbook.md#dbtriagemetadatadeadlock
              incidents_url: /incidents?target=db&kind=metadata_deadlock
      - {alertname: DbtriageMetadataDeadlock, eval_time: 1m, exp_alerts: *metadata_deadlock}
      - {alertname: DbtriageMetadataDeadlock, eval_time: 90s, exp_alerts: []}

  - name: InnoDB deadlocks are not metadata deadlocks
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="deadlock",level="warning"}
        values: 1x20
    alert_rule_test:
      - {alertname: DbtriageMetadataDeadlock, eval_time: 100s, exp_alerts: []}
