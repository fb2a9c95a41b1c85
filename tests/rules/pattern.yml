# What all rules on causes share, tried on one of them.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: the summary has the count, the time and the culprit, and a new culprit makes no new alert
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="warning",external_url="http://a"}
        values: 70+5x3
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: 2+5x3
      - series: dbtriage_cause_stuck_sessions{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders"}
        values: 21x3
      - series: dbtriage_cause_session_id{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",culprit_target="db",application_name="checkout",user="shop",state="idle_in_transaction"}
        values: 1234567x1 stale
      - series: dbtriage_cause_session_id{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",culprit_target="db",application_name="",user="shop",state="idle_in_transaction"}
        values: _ _ 9x1
    alert_rule_test:
      - alertname: DbtriageRowLockQueue
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, 21 stuck for 1m 15s; culprit: session 1234567 on db (checkout, idle in transaction)"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - alertname: DbtriageRowLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, 21 stuck for 1m 20s; culprit: session 9 on db (shop, idle in transaction)"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue

  - name: it fires at the first scrape that finds it old enough, and ends at the next
    interval: 1m
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: _ 40 stale
    alert_rule_test:
      - {alertname: DbtriageRowLockQueue, eval_time: 55s, exp_alerts: []}
      - alertname: DbtriageRowLockQueue
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 40s"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - alertname: DbtriageRowLockQueue
        eval_time: 115s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 40s"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - {alertname: DbtriageRowLockQueue, eval_time: 2m, exp_alerts: []}

  - name: one that ends too young never fires, even if the target is then lost
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: 1 6 stale
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1x1 0x20
    alert_rule_test:
      - {alertname: DbtriageRowLockQueue, eval_time: 10s, exp_alerts: []}
      - {alertname: DbtriageRowLockQueue, eval_time: 1m, exp_alerts: []}

  - name: a short gap makes neither a resolved nor a new wait
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: 30 stale _ 0 stale
    alert_rule_test:
      - alertname: DbtriageRowLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 30s"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - alertname: DbtriageRowLockQueue
        eval_time: 15s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 30s"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - {alertname: DbtriageRowLockQueue, eval_time: 40s, exp_alerts: []}

  - name: the loss of dbtriage sends no resolved, and the culprit stays named
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: 30 stale
      - series: dbtriage_cause_session_id{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",culprit_target="db",application_name="checkout",user="shop",state="idle_in_transaction"}
        values: 1234567 stale
      - series: up{job="j",instance="a"}
        values: 1 0x120 1x20
    alert_rule_test:
      - alertname: DbtriageRowLockQueue
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 30s; culprit: session 1234567 on db (checkout, idle in transaction)"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - {alertname: DbtriageRowLockQueue, eval_time: 675s, exp_alerts: []}

  - name: nor does a restart while the target is down, until that is removed
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: 30 stale
      - series: up{job="j",instance="a"}
        values: 1 0 1x80
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1 stale 0x60 stale
      - series: dbtriage_up{job="j",instance="a",target="other"}
        values: 0x80
    alert_rule_test:
      - alertname: DbtriageRowLockQueue
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 30s"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://a/runbook#dbtriagerowlockqueue
              incidents_url: http://a/incidents?target=db&kind=row_lock_queue
      - {alertname: DbtriageRowLockQueue, eval_time: 320s, exp_alerts: []}

  - name: a new external address makes no second alert
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://a"}
        values: 30 stale
      - series: dbtriage_cause_open_seconds{job="j",instance="a",target="db",kind="row_lock_queue",object="shop.orders",level="critical",external_url="http://b"}
        values: _ 30x2
    alert_rule_test:
      - alertname: DbtriageRowLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: row_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: row lock queue on shop.orders, for 30s"
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: http://b/runbook#dbtriagerowlockqueue
              incidents_url: http://b/incidents?target=db&kind=row_lock_queue

  - name: quotes, braces and backslashes in names stay text
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="a\"}b\\",kind="row_lock_queue",level="critical",object="it's.\"{{x}}"}
        values: 30
      - series: dbtriage_cause_session_id{target="a\"}b\\",kind="row_lock_queue",object="it's.\"{{x}}",user="<%s>",state="prepared",culprit_target="p"}
        values: 0
    alert_rule_test:
      - alertname: DbtriageRowLockQueue
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: critical, target: 'a"}b\', kind: row_lock_queue, object: 'it''s."{{x}}'}
            exp_annotations:
              summary: 'a"}b\: row lock queue on it''s."{{x}}, for 30s; culprit: on p (<%s>, prepared)'
              description: Sessions keep waiting for rows that another transaction has locked.
              runbook_url: /runbook#dbtriagerowlockqueue
              incidents_url: /incidents?target=a%22%7Db%5C&kind=row_lock_queue
