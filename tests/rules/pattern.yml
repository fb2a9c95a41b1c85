# The form that all rules share, tried on one of them.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: a new root or level neither restarts the clock nor makes a new alert
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="warning",object="shop.orders",application_name="cron"}
        values: 1 stale
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="cron"}
        values: _ 1 stale
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: _ _ 1 stale
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="mail"}
        values: _x3 1x3
    alert_rule_test:
      - alertname: DbtriageMetadataLockQueue
        eval_time: 10s
        exp_alerts: &checkout
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: metadata_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: metadata lock queue on shop.orders caused by checkout"
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue
      - alertname: DbtriageMetadataLockQueue
        eval_time: 15s
        exp_alerts: &mail
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: metadata_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: metadata lock queue on shop.orders caused by mail"
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue

  - name: a server that hangs sends no resolved, and the last culprit stays named
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x2 stale
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="mail"}
        values: _x3 1 stale
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1x3 0x120 1x9
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 10m, exp_alerts: *mail}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 665s, exp_alerts: []}

  - name: nor does the loss of dbtriage itself
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x2 stale
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1x2 stale _x120 1x9
      - series: up{job="j",instance="a"}
        values: 1x2 0x120 1x9
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 10m, exp_alerts: *checkout}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 665s, exp_alerts: []}

  - name: a collector that stays blind holds the alert for as long, which outlasts the memory of the culprit
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x2 stale
      - series: dbtriage_collector_up{job="j",instance="a",target="db",collector="locks"}
        values: 1x2 0x800
    alert_rule_test:
      - alertname: DbtriageMetadataLockQueue
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: metadata_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: metadata lock queue on shop.orders"
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue

  - name: a finding that needs a moment to reopen after an outage is the same alert
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x2 stale _x11 1x3
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1x2 0x9 1x9
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 70s, exp_alerts: *checkout}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 75s, exp_alerts: *checkout}

  - name: removing a dead target ends its alert
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x2 stale
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1x2 0x9 stale
      - series: up{job="j",instance="a"}
        values: 1x20
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 1m, exp_alerts: *checkout}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 105s, exp_alerts: []}

  - name: an outage does not turn a pending alert into a firing one
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1 stale
      - series: dbtriage_up{job="j",instance="a",target="db"}
        values: 1 0x20
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 1m, exp_alerts: []}

  - name: blindness elsewhere, or from the start, holds nothing
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x2 stale
      - series: dbtriage_collector_up{job="j",instance="a",target="db",collector="buffer_pool"}
        values: 1x2 0x9
      - series: dbtriage_collector_up{job="j",instance="a",target="db",collector="locks"}
        values: 0x12
      - series: dbtriage_up{job="j",instance="a",target="other"}
        values: 0x12
      - series: dbtriage_up{job="j",instance="b",target="db"}
        values: 0x12
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 10s, exp_alerts: *checkout}
      - {alertname: DbtriageMetadataLockQueue, eval_time: 55s, exp_alerts: []}

  - name: a root with no application name is named by its user
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db",kind="metadata_lock_queue",level="critical",object="shop.orders"}
        values: 1x2
      - series: dbtriage_root_blocker_waiters{job="j",instance="a",target="db",layer="metadata",object="shop.orders",user="shop"}
        values: 21x2
      - series: dbtriage_root_blocker_waiters{job="j",instance="a",target="db",layer="row",object="shop.carts",user="other"}
        values: 50x2
    alert_rule_test:
      - alertname: DbtriageMetadataLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, target: db, kind: metadata_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db: metadata lock queue on shop.orders probably caused by user shop"
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue

  - name: quotes, braces and backslashes in names stay text
    interval: 5s
    input_series:
      - series: dbtriage_findings{target="a\"}b\\",kind="metadata_lock_queue",level="critical",object="it's.\"{{x}}"}
        values: 1x2
      - series: dbtriage_root_blocker_waiters{target="a\"}b\\",object="it's.\"{{x}}",user="<%s>"}
        values: 21x2
    alert_rule_test:
      - alertname: DbtriageMetadataLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: 'a"}b\', kind: metadata_lock_queue, object: 'it''s."{{x}}'}
            exp_annotations:
              summary: 'a"}b\: metadata lock queue on it''s."{{x}} probably caused by user <%s>'
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=a%22%7Db%5C&kind=metadata_lock_queue

  - name: the link leads to the daemon that saw it, also while that daemon is down
    interval: 5s
    input_series:
      - series: dbtriage_findings{job="j",instance="a",target="db:5432",kind="metadata_lock_queue",level="critical",object="shop.orders",application_name="checkout"}
        values: 1x4 stale
      - series: dbtriage_web_info{job="j",instance="a",external_url="https://ops.example/triage"}
        values: 1x4 stale
      - series: dbtriage_web_info{job="j",instance="b",external_url="https://another.example"}
        values: 1x20
      - series: up{job="j",instance="a"}
        values: 1x4 0x15
    alert_rule_test:
      - alertname: DbtriageMetadataLockQueue
        eval_time: 10s
        exp_alerts: &linked
          - exp_labels: {severity: critical, job: j, instance: a, target: "db:5432", kind: metadata_lock_queue, object: shop.orders}
            exp_annotations:
              summary: "db:5432: metadata lock queue on shop.orders caused by checkout"
              description: >-
                Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
                queue.
              runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
              incidents_url: https://ops.example/triage/incidents?target=db%3A5432&kind=metadata_lock_queue
      - {alertname: DbtriageMetadataLockQueue, eval_time: 90s, exp_alerts: *linked}
