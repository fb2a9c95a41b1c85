# Row locks, advisory locks and cycles.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: a lasting queue for a row fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="row_lock_queue",level="warning",object="shop.orders",application_name="checkout",team="pay"}
        values: _ 1x7 stale
      - series: dbtriage_collector_up{target="db",collector="row_locks",team="pay"}
        values: 1x8 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageRowLockQueue, eval_time: 30s, exp_alerts: []}
      - alertname: DbtriageRowLockQueue
        eval_time: 35s
        exp_alerts: &row_lock_queue
          - exp_labels: {severity: critical, target: db, kind: row_lock_queue, object: shop.orders, team: pay}
            exp_annotations:
              summary: "db: row lock queue on shop.orders caused by checkout"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: docs/runbook.md#dbtriagerowlockqueue
              incidents_url: /incidents?target=db&kind=row_lock_queue
      - {alertname: DbtriageRowLockQueue, eval_time: 90s, exp_alerts: *row_lock_queue}
      - {alertname: DbtriageRowLockQueue, eval_time: 130s, exp_alerts: []}

  - name: a queue that clears in 20 s is quiet
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="row_lock_queue",level="warning",object="shop.orders",application_name="checkout"}
        values: 1x3 stale
    alert_rule_test:
      - {alertname: DbtriageRowLockQueue, eval_time: 30s, exp_alerts: []}
      - {alertname: DbtriageRowLockQueue, eval_time: 35s, exp_alerts: []}

  - name: a lasting wide lock fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="wide_lock",level="warning",object="shop.orders",application_name="checkout",team="pay"}
        values: _ 1x7 stale
      - series: dbtriage_collector_up{target="db",collector="row_locks",team="pay"}
        values: 1x8 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageWideLock, eval_time: 30s, exp_alerts: []}
      - alertname: DbtriageWideLock
        eval_time: 35s
        exp_alerts: &wide_lock
          - exp_labels: {severity: critical, target: db, kind: wide_lock, object: shop.orders, team: pay}
            exp_annotations:
              summary: "db: wide lock on shop.orders caused by checkout"
              description: One transaction has locked far more of the table than it changed, and others wait for it.
              runbook_url: docs/runbook.md#dbtriagewidelock
              incidents_url: /incidents?target=db&kind=wide_lock
      - {alertname: DbtriageWideLock, eval_time: 90s, exp_alerts: *wide_lock}
      - {alertname: DbtriageWideLock, eval_time: 140s, exp_alerts: []}

  - name: a bulk write that ends in 20 s is quiet
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="wide_lock",level="warning",object="shop.orders",application_name="checkout"}
        values: 1x3 stale
    alert_rule_test:
      - {alertname: DbtriageWideLock, eval_time: 30s, exp_alerts: []}
      - {alertname: DbtriageWideLock, eval_time: 35s, exp_alerts: []}

  - name: a lasting queue for a named lock fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="advisory_lock_queue",level="warning",object="nightly",application_name="checkout",team="pay"}
        values: _ 1x13 stale
      - series: dbtriage_collector_up{target="db",collector="locks",team="pay"}
        values: 1x14 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageAdvisoryLockQueue, eval_time: 1m, exp_alerts: []}
      - alertname: DbtriageAdvisoryLockQueue
        eval_time: 65s
        exp_alerts: &advisory_lock_queue
          - exp_labels: {severity: warning, target: db, kind: advisory_lock_queue, team: pay}
            exp_annotations:
              summary: "db: advisory lock queue on nightly caused by checkout"
              description: Sessions keep waiting for a lock that the application takes by name or number.
              runbook_url: docs/runbook.md#dbtriageadvisorylockqueue
              incidents_url: /incidents?target=db&kind=advisory_lock_queue
      - {alertname: DbtriageAdvisoryLockQueue, eval_time: 2m, exp_alerts: *advisory_lock_queue}
      - {alertname: DbtriageAdvisoryLockQueue, eval_time: 150s, exp_alerts: []}

  - name: workers that wait half a minute for their turn are quiet
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="advisory_lock_queue",level="warning",object="nightly",application_name="checkout"}
        values: 1x5 stale
    alert_rule_test:
      - {alertname: DbtriageAdvisoryLockQueue, eval_time: 1m, exp_alerts: []}
      - {alertname: DbtriageAdvisoryLockQueue, eval_time: 65s, exp_alerts: []}

  - name: a cycle that stays fires with the target's own labels, and lasts while its collector is blind
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="lock_cycle",level="warning",object="shop.orders",application_name="checkout",team="pay"}
        values: _ 1x3 stale
      - series: dbtriage_collector_up{target="db",collector="row_locks",team="pay"}
        values: 1x4 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageLockCycle, eval_time: 10s, exp_alerts: []}
      - alertname: DbtriageLockCycle
        eval_time: 15s
        exp_alerts: &lock_cycle
          - exp_labels: {severity: critical, target: db, kind: lock_cycle, team: pay}
            exp_annotations:
              summary: "db: lock cycle on shop.orders caused by checkout"
              description: Sessions wait for each other in a cycle that the server has not broken. End one of them.
              runbook_url: docs/runbook.md#dbtriagelockcycle
              incidents_url: /incidents?target=db&kind=lock_cycle
      - {alertname: DbtriageLockCycle, eval_time: 70s, exp_alerts: *lock_cycle}
      - {alertname: DbtriageLockCycle, eval_time: 2m, exp_alerts: []}

  - name: a cycle that the server breaks is quiet
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="db",kind="lock_cycle",level="warning",object="shop.orders",application_name="checkout"}
        values: 1 stale
    alert_rule_test:
      - {alertname: DbtriageLockCycle, eval_time: 10s, exp_alerts: []}
      - {alertname: DbtriageLockCycle, eval_time: 15s, exp_alerts: []}
