# Replication, and the limits that stop a server, in steps of a minute.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m

tests:
  - name: DbtriageReplicationBroken waits 2 minutes, and only for a critical finding
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="replication_broken",level="critical"}
        values: 1x2
      - series: dbtriage_findings{target="other",kind="replication_broken",level="warning"}
        values: 1x2
    alert_rule_test:
      - {alertname: DbtriageReplicationBroken, eval_time: 1m, exp_alerts: []}
      - alertname: DbtriageReplicationBroken
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, target: db, team: pay, kind: replication_broken}
            exp_annotations:
              summary: "db: replication broken"
              description: A replica no longer follows its source. Its readers see old data, and a failover would lose the rest.
              runbook_url: docs/runbook.md#dbtriagereplicationbroken
              incidents_url: /incidents?target=db&kind=replication_broken

  - name: DbtriageReplicationStopped waits 30 minutes, and only for a warning finding
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="replication_broken",level="warning"}
        values: 1x30
      - series: dbtriage_findings{target="other",kind="replication_broken",level="critical"}
        values: 1x30
    alert_rule_test:
      - {alertname: DbtriageReplicationStopped, eval_time: 29m, exp_alerts: []}
      - alertname: DbtriageReplicationStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, team: pay, kind: replication_broken}
            exp_annotations:
              summary: "db: replication broken"
              description: Someone has stopped replication and not started it again.
              runbook_url: docs/runbook.md#dbtriagereplicationstopped
              incidents_url: /incidents?target=db&kind=replication_broken

  - name: DbtriageReplicationLag waits 2 minutes
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="replication_lag",level="warning"}
        values: 1x2
    alert_rule_test:
      - {alertname: DbtriageReplicationLag, eval_time: 1m, exp_alerts: []}
      - alertname: DbtriageReplicationLag
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, team: pay, kind: replication_lag}
            exp_annotations:
              summary: "db: replication lag"
              description: A replica's readers see old data, and a failover would be slow or lose changes.
              runbook_url: docs/runbook.md#dbtriagereplicationlag
              incidents_url: /incidents?target=db&kind=replication_lag

  - name: DbtriageWalRetained waits 10 minutes
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="wal_retained",level="warning",object="feed"}
        values: 1x10
    alert_rule_test:
      - {alertname: DbtriageWalRetained, eval_time: 9m, exp_alerts: []}
      - alertname: DbtriageWalRetained
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, team: pay, kind: wal_retained}
            exp_annotations:
              summary: "db: wal retained on feed"
              description: A slot or the archiver keeps WAL, which will fill the disk.
              runbook_url: docs/runbook.md#dbtriagewalretained
              incidents_url: /incidents?target=db&kind=wal_retained

  - name: DbtriageWalFillingDisk waits 5 minutes, and only for a critical finding
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="wal_retained",level="critical",object="feed"}
        values: 1x5
      - series: dbtriage_findings{target="other",kind="wal_retained",level="warning"}
        values: 1x5
    alert_rule_test:
      - {alertname: DbtriageWalFillingDisk, eval_time: 4m, exp_alerts: []}
      - alertname: DbtriageWalFillingDisk
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, target: db, team: pay, kind: wal_retained}
            exp_annotations:
              summary: "db: wal retained on feed"
              description: Far too much WAL is kept. PostgreSQL stops when its disk is full.
              runbook_url: docs/runbook.md#dbtriagewalfillingdisk
              incidents_url: /incidents?target=db&kind=wal_retained

  - name: DbtriageWraparound waits 10 minutes
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="wraparound",level="warning",object="public.events"}
        values: 1x10
    alert_rule_test:
      - {alertname: DbtriageWraparound, eval_time: 9m, exp_alerts: []}
      - alertname: DbtriageWraparound
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, team: pay, kind: wraparound}
            exp_annotations:
              summary: "db: wraparound on public.events"
              description: A database is about half-way to where PostgreSQL refuses writes.
              runbook_url: docs/runbook.md#dbtriagewraparound
              incidents_url: /incidents?target=db&kind=wraparound

  - name: DbtriageWraparoundImminent waits 5 minutes, and only for a critical finding
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="wraparound",level="critical",object="public.events"}
        values: 1x5
      - series: dbtriage_findings{target="other",kind="wraparound",level="warning"}
        values: 1x5
    alert_rule_test:
      - {alertname: DbtriageWraparoundImminent, eval_time: 4m, exp_alerts: []}
      - alertname: DbtriageWraparoundImminent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, target: db, team: pay, kind: wraparound}
            exp_annotations:
              summary: "db: wraparound on public.events"
              description: PostgreSQL will soon refuse writes, and freezing large tables takes hours.
              runbook_url: docs/runbook.md#dbtriagewraparoundimminent
              incidents_url: /incidents?target=db&kind=wraparound

  - name: DbtriageIdsRunningOut waits 30 minutes
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="ids_running_out",level="warning",object="shop.orders.id"}
        values: 1x30
    alert_rule_test:
      - {alertname: DbtriageIdsRunningOut, eval_time: 29m, exp_alerts: []}
      - alertname: DbtriageIdsRunningOut
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, team: pay, kind: ids_running_out, object: shop.orders.id}
            exp_annotations:
              summary: "db: ids running out on shop.orders.id"
              description: A column nears its largest value. Then every insert fails.
              runbook_url: docs/runbook.md#dbtriageidsrunningout
              incidents_url: /incidents?target=db&kind=ids_running_out

  - name: DbtriageIdsNearlyGone waits 5 minutes, and only for a critical finding
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="ids_running_out",level="critical",object="shop.orders.id"}
        values: 1x5
      - series: dbtriage_findings{target="other",kind="ids_running_out",level="warning"}
        values: 1x5
    alert_rule_test:
      - {alertname: DbtriageIdsNearlyGone, eval_time: 4m, exp_alerts: []}
      - alertname: DbtriageIdsNearlyGone
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, target: db, team: pay, kind: ids_running_out, object: shop.orders.id}
            exp_annotations:
              summary: "db: ids running out on shop.orders.id"
              description: A column has few ids left, and widening a large table takes long.
              runbook_url: docs/runbook.md#dbtriageidsnearlygone
              incidents_url: /incidents?target=db&kind=ids_running_out

  - name: DbtriageTempSpill waits 5 minutes
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="temp_spill",level="warning"}
        values: 1x5
    alert_rule_test:
      - {alertname: DbtriageTempSpill, eval_time: 4m, exp_alerts: []}
      - alertname: DbtriageTempSpill
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, target: db, team: pay, kind: temp_spill}
            exp_annotations:
              summary: "db: temp spill"
              description: A statement fills the disk with temporary files.
              runbook_url: docs/runbook.md#dbtriagetempspill
              incidents_url: /incidents?target=db&kind=temp_spill

  - name: DbtriageInvalidIndex waits 60 minutes
    interval: 1m
    input_series:
      - series: dbtriage_findings{target="db",team="pay",kind="invalid_index",level="warning",object="public.by_total"}
        values: 1x60
    alert_rule_test:
      - {alertname: DbtriageInvalidIndex, eval_time: 59m, exp_alerts: []}
      - alertname: DbtriageInvalidIndex
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info, target: db, team: pay, kind: invalid_index}
            exp_annotations:
              summary: "db: invalid index on public.by_total"
              description: No query can use an invalid index, yet it may slow writes.
              runbook_url: docs/runbook.md#dbtriageinvalidindex
              incidents_url: /incidents?target=db&kind=invalid_index
