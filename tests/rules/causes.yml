# Each cause's rule: quiet a moment before its time, and firing from then on with the user's own labels.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5s

tests:
  - name: DbtriageCommitsStalled
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="commits_stalled",level="critical",object="x",team="pay"}
        values: 8 9
    alert_rule_test:
      - {alertname: DbtriageCommitsStalled, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageCommitsStalled
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: commits_stalled, object: x, team: pay}
            exp_annotations:
              summary: "db: commits stalled on x, for 9s"
              description: "Commits wait for a replica that does not answer. Restore it, and end none of the sessions."
              runbook_url: /runbook#dbtriagecommitsstalled
              incidents_url: /incidents?target=db&kind=commits_stalled

  - name: DbtriageMetadataLockQueue
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="metadata_lock_queue",level="warning",object="x",team="pay"}
        values: 19 20 27
      - series: dbtriage_cause_open_seconds{target="db",kind="metadata_lock_queue",level="critical",object="x",team="pay"}
        values: _ 6 7
    alert_rule_test:
      - {alertname: DbtriageMetadataLockQueue, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageMetadataLockQueue
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: metadata_lock_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: metadata lock queue on x, for 20s"
              description: "Sessions wait for a lock on the whole table or server. The finding says what is safe to run."
              runbook_url: /runbook#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue
      - alertname: DbtriageMetadataLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: metadata_lock_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: metadata lock queue on x, for 27s"
              description: "Sessions wait for a lock on the whole table or server. The finding says what is safe to run."
              runbook_url: /runbook#dbtriagemetadatalockqueue
              incidents_url: /incidents?target=db&kind=metadata_lock_queue

  - name: DbtriageBlockingDdl
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="blocking_ddl",level="warning",object="x",team="pay"}
        values: 19 20 27
      - series: dbtriage_cause_open_seconds{target="db",kind="blocking_ddl",level="critical",object="x",team="pay"}
        values: _ 6 7
    alert_rule_test:
      - {alertname: DbtriageBlockingDdl, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageBlockingDdl
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: blocking_ddl, object: x, team: pay}
            exp_annotations:
              summary: "db: blocking ddl on x, for 20s"
              description: "A schema change is at work, and others wait until it ends. Check its progress, then wait or cancel it."
              runbook_url: /runbook#dbtriageblockingddl
              incidents_url: /incidents?target=db&kind=blocking_ddl
      - alertname: DbtriageBlockingDdl
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: blocking_ddl, object: x, team: pay}
            exp_annotations:
              summary: "db: blocking ddl on x, for 27s"
              description: "A schema change is at work, and others wait until it ends. Check its progress, then wait or cancel it."
              runbook_url: /runbook#dbtriageblockingddl
              incidents_url: /incidents?target=db&kind=blocking_ddl

  - name: DbtriageLockCycle
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="lock_cycle",level="critical",object="x",team="pay"}
        values: 6 7
    alert_rule_test:
      - {alertname: DbtriageLockCycle, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageLockCycle
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: lock_cycle, object: x, team: pay}
            exp_annotations:
              summary: "db: lock cycle on x, for 7s"
              description: "Sessions wait for each other in a cycle that the server has not broken. Cancel one of them."
              runbook_url: /runbook#dbtriagelockcycle
              incidents_url: /incidents?target=db&kind=lock_cycle

  - name: DbtriageRowLockQueue
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="row_lock_queue",level="warning",object="x",team="pay"}
        values: 19 20 27
      - series: dbtriage_cause_open_seconds{target="db",kind="row_lock_queue",level="critical",object="x",team="pay"}
        values: _ 6 7
    alert_rule_test:
      - {alertname: DbtriageRowLockQueue, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageRowLockQueue
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: row_lock_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: row lock queue on x, for 20s"
              description: "Sessions keep waiting for rows that another transaction has locked."
              runbook_url: /runbook#dbtriagerowlockqueue
              incidents_url: /incidents?target=db&kind=row_lock_queue
      - alertname: DbtriageRowLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: row_lock_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: row lock queue on x, for 27s"
              description: "Sessions keep waiting for rows that another transaction has locked."
              runbook_url: /runbook#dbtriagerowlockqueue
              incidents_url: /incidents?target=db&kind=row_lock_queue

  - name: DbtriageWideLock
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="wide_lock",level="warning",object="x",team="pay"}
        values: 19 20 27
      - series: dbtriage_cause_open_seconds{target="db",kind="wide_lock",level="critical",object="x",team="pay"}
        values: _ 6 7
    alert_rule_test:
      - {alertname: DbtriageWideLock, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageWideLock
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: wide_lock, object: x, team: pay}
            exp_annotations:
              summary: "db: wide lock on x, for 20s"
              description: "One transaction has locked far more of the table than it changed, and others wait for it."
              runbook_url: /runbook#dbtriagewidelock
              incidents_url: /incidents?target=db&kind=wide_lock
      - alertname: DbtriageWideLock
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: wide_lock, object: x, team: pay}
            exp_annotations:
              summary: "db: wide lock on x, for 27s"
              description: "One transaction has locked far more of the table than it changed, and others wait for it."
              runbook_url: /runbook#dbtriagewidelock
              incidents_url: /incidents?target=db&kind=wide_lock

  - name: DbtriageAdvisoryLockQueue
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="advisory_lock_queue",level="warning",object="x",team="pay"}
        values: 59 60 67
      - series: dbtriage_cause_open_seconds{target="db",kind="advisory_lock_queue",level="critical",object="x",team="pay"}
        values: _ 6 7
    alert_rule_test:
      - {alertname: DbtriageAdvisoryLockQueue, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageAdvisoryLockQueue
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: advisory_lock_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: advisory lock queue on x, for 1m 0s"
              description: "Sessions keep waiting for a lock that the application takes by name or number."
              runbook_url: /runbook#dbtriageadvisorylockqueue
              incidents_url: /incidents?target=db&kind=advisory_lock_queue
      - alertname: DbtriageAdvisoryLockQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: advisory_lock_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: advisory lock queue on x, for 1m 7s"
              description: "Sessions keep waiting for a lock that the application takes by name or number."
              runbook_url: /runbook#dbtriageadvisorylockqueue
              incidents_url: /incidents?target=db&kind=advisory_lock_queue

  - name: DbtriagePoolerQueue
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="pooler_queue",level="warning",object="x",team="pay"}
        values: 29 30 37
      - series: dbtriage_cause_open_seconds{target="db",kind="pooler_queue",level="critical",object="x",team="pay"}
        values: _ 6 7
    alert_rule_test:
      - {alertname: DbtriagePoolerQueue, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriagePoolerQueue
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: pooler_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: pooler queue on x, for 30s"
              description: "Clients keep waiting in PgBouncer for a server connection."
              runbook_url: /runbook#dbtriagepoolerqueue
              incidents_url: /incidents?target=db&kind=pooler_queue
      - alertname: DbtriagePoolerQueue
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: pooler_queue, object: x, team: pay}
            exp_annotations:
              summary: "db: pooler queue on x, for 37s"
              description: "Clients keep waiting in PgBouncer for a server connection."
              runbook_url: /runbook#dbtriagepoolerqueue
              incidents_url: /incidents?target=db&kind=pooler_queue

  - name: DbtriageMetadataDeadlockRisk
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="metadata_deadlock_risk",level="warning",object="x",team="pay"}
        values: 9 10x1
    alert_rule_test:
      - {alertname: DbtriageMetadataDeadlockRisk, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageMetadataDeadlockRisk
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: metadata_deadlock_risk, object: x, team: pay}
            exp_annotations:
              summary: "db: metadata deadlock risk on x, for 10s"
              description: "A DDL holds one exclusive metadata lock and waits for another, so transactions that use both can fail."
              runbook_url: /runbook#dbtriagemetadatadeadlockrisk
              incidents_url: /incidents?target=db&kind=metadata_deadlock_risk

  - name: DbtriageMetadataDeadlock
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="metadata_deadlock",level="warning",object="x",team="pay"}
        values: _ 0x1
    alert_rule_test:
      - {alertname: DbtriageMetadataDeadlock, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageMetadataDeadlock
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: metadata_deadlock, object: x, team: pay}
            exp_annotations:
              summary: "db: metadata deadlock on x, for 0s"
              description: "A transaction was rolled back in a deadlock over metadata locks, which InnoDB does not report."
              runbook_url: /runbook#dbtriagemetadatadeadlock
              incidents_url: /incidents?target=db&kind=metadata_deadlock

  - name: DbtriageDeadlock
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="deadlock",level="warning",object="x",team="pay"}
        values: 599 600x1
    alert_rule_test:
      - {alertname: DbtriageDeadlock, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageDeadlock
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: deadlock, object: x, team: pay}
            exp_annotations:
              summary: "db: deadlock on x, for 10m 0s"
              description: "Deadlocks have recurred for ten minutes. Each one rolls a transaction back."
              runbook_url: /runbook#dbtriagedeadlock
              incidents_url: /incidents?target=db&kind=deadlock

  - name: DbtriageIdleInTransaction
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="idle_in_transaction",level="warning",object="x",team="pay"}
        values: 59 60 90
      - series: dbtriage_cause_open_seconds{target="db",kind="idle_in_transaction",level="critical",object="x",team="pay"}
        values: _ 29 30
    alert_rule_test:
      - {alertname: DbtriageIdleInTransaction, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageIdleInTransaction
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: idle_in_transaction, object: x, team: pay}
            exp_annotations:
              summary: "db: idle in transaction on x, for 1m 0s"
              description: "A session sits idle inside a transaction, and keeps its locks and its snapshot."
              runbook_url: /runbook#dbtriageidleintransaction
              incidents_url: /incidents?target=db&kind=idle_in_transaction
      - alertname: DbtriageIdleInTransaction
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: idle_in_transaction, object: x, team: pay}
            exp_annotations:
              summary: "db: idle in transaction on x, for 1m 30s"
              description: "A session sits idle inside a transaction, and keeps its locks and its snapshot."
              runbook_url: /runbook#dbtriageidleintransaction
              incidents_url: /incidents?target=db&kind=idle_in_transaction

  - name: DbtriageLongTransaction
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="long_transaction",level="warning",object="x",team="pay"}
        values: 299 300x1
    alert_rule_test:
      - {alertname: DbtriageLongTransaction, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageLongTransaction
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: long_transaction, object: x, team: pay}
            exp_annotations:
              summary: "db: long transaction on x, for 5m 0s"
              description: "A transaction has stayed open well past the long_transaction threshold."
              runbook_url: /runbook#dbtriagelongtransaction
              incidents_url: /incidents?target=db&kind=long_transaction

  - name: DbtriageConnectionsExhausted
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="connections_exhausted",level="critical",object="x",team="pay"}
        values: 29 30
    alert_rule_test:
      - {alertname: DbtriageConnectionsExhausted, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageConnectionsExhausted
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: connections_exhausted, object: x, team: pay}
            exp_annotations:
              summary: "db: connections exhausted on x, for 30s"
              description: "Every connection slot under some limit is taken, so logins are refused."
              runbook_url: /runbook#dbtriageconnectionsexhausted
              incidents_url: /incidents?target=db&kind=connections_exhausted

  - name: DbtriageConnectionsNearLimit
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="connections_exhausted",level="warning",object="x",team="pay"}
        values: 299 300x1
      - series: dbtriage_cause_open_seconds{target="db",kind="connections_exhausted",level="critical",object="x",team="pay"}
        values: _ _ 30
    alert_rule_test:
      - {alertname: DbtriageConnectionsNearLimit, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageConnectionsNearLimit
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: connections_exhausted, object: x, team: pay}
            exp_annotations:
              summary: "db: connections exhausted on x, for 5m 0s"
              description: "Four in five connection slots under some limit are taken."
              runbook_url: /runbook#dbtriageconnectionsnearlimit
              incidents_url: /incidents?target=db&kind=connections_exhausted
      - {alertname: DbtriageConnectionsNearLimit, eval_time: 10s, exp_alerts: []}

  - name: DbtriagePooledSessionState
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="pooled_session_state",level="warning",object="x",team="pay"}
        values: 299 300x1
    alert_rule_test:
      - {alertname: DbtriagePooledSessionState, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriagePooledSessionState
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: pooled_session_state, object: x, team: pay}
            exp_annotations:
              summary: "db: pooled session state on x, for 5m 0s"
              description: "A session-level advisory lock is left on a backend that clients share, so it excludes no one."
              runbook_url: /runbook#dbtriagepooledsessionstate
              incidents_url: /incidents?target=db&kind=pooled_session_state

  - name: DbtriageConnectionLeak
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="connection_leak",level="warning",object="x",team="pay"}
        values: 299 300x1
    alert_rule_test:
      - {alertname: DbtriageConnectionLeak, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageConnectionLeak
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: connection_leak, object: x, team: pay}
            exp_annotations:
              summary: "db: connection leak on x, for 5m 0s"
              description: "An application's connections keep rising while its work does not."
              runbook_url: /runbook#dbtriageconnectionleak
              incidents_url: /incidents?target=db&kind=connection_leak

  - name: DbtriagePoolOversized
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="pool_oversized",level="warning",object="x",team="pay"}
        values: 599 600x1
    alert_rule_test:
      - {alertname: DbtriagePoolOversized, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriagePoolOversized
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: pool_oversized, object: x, team: pay}
            exp_annotations:
              summary: "db: pool oversized on x, for 10m 0s"
              description: "Many more sessions wait on each other than work. A smaller pool would do as much."
              runbook_url: /runbook#dbtriagepooloversized
              incidents_url: /incidents?target=db&kind=pool_oversized

  - name: DbtriageConnectionChurn
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="connection_churn",level="warning",object="x",team="pay"}
        values: 899 900x1
    alert_rule_test:
      - {alertname: DbtriageConnectionChurn, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageConnectionChurn
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: connection_churn, object: x, team: pay}
            exp_annotations:
              summary: "db: connection churn on x, for 15m 0s"
              description: "Connections are opened for one request each."
              runbook_url: /runbook#dbtriageconnectionchurn
              incidents_url: /incidents?target=db&kind=connection_churn

  - name: DbtriageConnectionBudgetExceeded
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="connection_budget_exceeded",level="warning",object="x",team="pay"}
        values: 899 900x1
    alert_rule_test:
      - {alertname: DbtriageConnectionBudgetExceeded, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageConnectionBudgetExceeded
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: connection_budget_exceeded, object: x, team: pay}
            exp_annotations:
              summary: "db: connection budget exceeded on x, for 15m 0s"
              description: "The pools may open more connections than there are slots, as they will under load or in a deploy."
              runbook_url: /runbook#dbtriageconnectionbudgetexceeded
              incidents_url: /incidents?target=db&kind=connection_budget_exceeded

  - name: DbtriagePurgeBlocked
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="purge_blocked",level="warning",object="x",team="pay"}
        values: 299 300x1
    alert_rule_test:
      - {alertname: DbtriagePurgeBlocked, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriagePurgeBlocked
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: purge_blocked, object: x, team: pay}
            exp_annotations:
              summary: "db: purge blocked on x, for 5m 0s"
              description: "InnoDB's history list is long and cannot be purged, so reads slow down and undo takes more disk."
              runbook_url: /runbook#dbtriagepurgeblocked
              incidents_url: /incidents?target=db&kind=purge_blocked

  - name: DbtriageWraparoundAhead
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="vacuum_blocked",level="critical",object="x",team="pay"}
        values: 299 300
    alert_rule_test:
      - {alertname: DbtriageWraparoundAhead, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageWraparoundAhead
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: vacuum_blocked, object: x, team: pay}
            exp_annotations:
              summary: "db: vacuum blocked on x, for 5m 0s"
              description: "Vacuum is held back so far that wraparound nears, when the server refuses writes."
              runbook_url: /runbook#dbtriagewraparoundahead
              incidents_url: /incidents?target=db&kind=vacuum_blocked

  - name: DbtriageVacuumBlocked
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="vacuum_blocked",level="warning",object="x",team="pay"}
        values: 599 600x1
      - series: dbtriage_cause_open_seconds{target="db",kind="vacuum_blocked",level="critical",object="x",team="pay"}
        values: _ _ 300
    alert_rule_test:
      - {alertname: DbtriageVacuumBlocked, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageVacuumBlocked
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: vacuum_blocked, object: x, team: pay}
            exp_annotations:
              summary: "db: vacuum blocked on x, for 10m 0s"
              description: "Vacuum cannot remove dead rows, so tables swell and reads slow down."
              runbook_url: /runbook#dbtriagevacuumblocked
              incidents_url: /incidents?target=db&kind=vacuum_blocked
      - {alertname: DbtriageVacuumBlocked, eval_time: 10s, exp_alerts: []}

  - name: DbtriageWraparoundImminent
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="wraparound",level="critical",object="x",team="pay"}
        values: 299 300
    alert_rule_test:
      - {alertname: DbtriageWraparoundImminent, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageWraparoundImminent
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: wraparound, object: x, team: pay}
            exp_annotations:
              summary: "db: wraparound on x, for 5m 0s"
              description: "PostgreSQL will soon refuse writes, and freezing large tables takes hours."
              runbook_url: /runbook#dbtriagewraparoundimminent
              incidents_url: /incidents?target=db&kind=wraparound

  - name: DbtriageWraparound
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="wraparound",level="warning",object="x",team="pay"}
        values: 599 600x1
      - series: dbtriage_cause_open_seconds{target="db",kind="wraparound",level="critical",object="x",team="pay"}
        values: _ _ 300
    alert_rule_test:
      - {alertname: DbtriageWraparound, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageWraparound
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: wraparound, object: x, team: pay}
            exp_annotations:
              summary: "db: wraparound on x, for 10m 0s"
              description: "A database is about half-way to where PostgreSQL refuses writes."
              runbook_url: /runbook#dbtriagewraparound
              incidents_url: /incidents?target=db&kind=wraparound
      - {alertname: DbtriageWraparound, eval_time: 10s, exp_alerts: []}

  - name: DbtriageReplicationBroken
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="replication_broken",level="critical",object="x",team="pay"}
        values: 119 120
    alert_rule_test:
      - {alertname: DbtriageReplicationBroken, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageReplicationBroken
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: replication_broken, object: x, team: pay}
            exp_annotations:
              summary: "db: replication broken on x, for 2m 0s"
              description: "A replica no longer follows its source. Its readers see old data, and a failover would lose the rest."
              runbook_url: /runbook#dbtriagereplicationbroken
              incidents_url: /incidents?target=db&kind=replication_broken

  - name: DbtriageReplicationStopped
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="replication_broken",level="warning",object="x",team="pay"}
        values: 1799 1800x1
      - series: dbtriage_cause_open_seconds{target="db",kind="replication_broken",level="critical",object="x",team="pay"}
        values: _ _ 120
    alert_rule_test:
      - {alertname: DbtriageReplicationStopped, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageReplicationStopped
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: replication_broken, object: x, team: pay}
            exp_annotations:
              summary: "db: replication broken on x, for 30m 0s"
              description: "Someone has stopped replication and not started it again."
              runbook_url: /runbook#dbtriagereplicationstopped
              incidents_url: /incidents?target=db&kind=replication_broken
      - {alertname: DbtriageReplicationStopped, eval_time: 10s, exp_alerts: []}

  - name: DbtriageReplicationLag
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="replication_lag",level="warning",object="x",team="pay"}
        values: 119 120 240
      - series: dbtriage_cause_open_seconds{target="db",kind="replication_lag",level="critical",object="x",team="pay"}
        values: _ 119 120
    alert_rule_test:
      - {alertname: DbtriageReplicationLag, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageReplicationLag
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: replication_lag, object: x, team: pay}
            exp_annotations:
              summary: "db: replication lag on x, for 2m 0s"
              description: "A replica's readers see old data, and a failover would be slow or lose changes."
              runbook_url: /runbook#dbtriagereplicationlag
              incidents_url: /incidents?target=db&kind=replication_lag
      - alertname: DbtriageReplicationLag
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: replication_lag, object: x, team: pay}
            exp_annotations:
              summary: "db: replication lag on x, for 4m 0s"
              description: "A replica's readers see old data, and a failover would be slow or lose changes."
              runbook_url: /runbook#dbtriagereplicationlag
              incidents_url: /incidents?target=db&kind=replication_lag

  - name: DbtriageWalFillingDisk
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="wal_retained",level="critical",object="x",team="pay"}
        values: 299 300
    alert_rule_test:
      - {alertname: DbtriageWalFillingDisk, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageWalFillingDisk
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: wal_retained, object: x, team: pay}
            exp_annotations:
              summary: "db: wal retained on x, for 5m 0s"
              description: "Far too much WAL is kept. PostgreSQL stops when its disk is full."
              runbook_url: /runbook#dbtriagewalfillingdisk
              incidents_url: /incidents?target=db&kind=wal_retained

  - name: DbtriageWalRetained
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="wal_retained",level="warning",object="x",team="pay"}
        values: 599 600x1
      - series: dbtriage_cause_open_seconds{target="db",kind="wal_retained",level="critical",object="x",team="pay"}
        values: _ _ 300
    alert_rule_test:
      - {alertname: DbtriageWalRetained, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageWalRetained
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: wal_retained, object: x, team: pay}
            exp_annotations:
              summary: "db: wal retained on x, for 10m 0s"
              description: "A slot or the archiver keeps WAL, which will fill the disk."
              runbook_url: /runbook#dbtriagewalretained
              incidents_url: /incidents?target=db&kind=wal_retained
      - {alertname: DbtriageWalRetained, eval_time: 10s, exp_alerts: []}

  - name: DbtriageIdsNearlyGone
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="ids_running_out",level="critical",object="x",team="pay"}
        values: 299 300
    alert_rule_test:
      - {alertname: DbtriageIdsNearlyGone, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageIdsNearlyGone
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: ids_running_out, object: x, team: pay}
            exp_annotations:
              summary: "db: ids running out on x, for 5m 0s"
              description: "A column has few ids left, and widening a large table takes long."
              runbook_url: /runbook#dbtriageidsnearlygone
              incidents_url: /incidents?target=db&kind=ids_running_out

  - name: DbtriageIdsRunningOut
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="ids_running_out",level="warning",object="x",team="pay"}
        values: 1799 1800x1
      - series: dbtriage_cause_open_seconds{target="db",kind="ids_running_out",level="critical",object="x",team="pay"}
        values: _ _ 300
    alert_rule_test:
      - {alertname: DbtriageIdsRunningOut, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageIdsRunningOut
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: ids_running_out, object: x, team: pay}
            exp_annotations:
              summary: "db: ids running out on x, for 30m 0s"
              description: "A column nears its largest value. Then every insert fails."
              runbook_url: /runbook#dbtriageidsrunningout
              incidents_url: /incidents?target=db&kind=ids_running_out
      - {alertname: DbtriageIdsRunningOut, eval_time: 10s, exp_alerts: []}

  - name: DbtriageTempSpill
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="temp_spill",level="warning",object="x",team="pay"}
        values: 299 300x1
    alert_rule_test:
      - {alertname: DbtriageTempSpill, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageTempSpill
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: temp_spill, object: x, team: pay}
            exp_annotations:
              summary: "db: temp spill on x, for 5m 0s"
              description: "A statement fills the disk with temporary files."
              runbook_url: /runbook#dbtriagetempspill
              incidents_url: /incidents?target=db&kind=temp_spill

  - name: DbtriageInvalidIndex
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="invalid_index",level="warning",object="x",team="pay"}
        values: 3599 3600x1
    alert_rule_test:
      - {alertname: DbtriageInvalidIndex, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageInvalidIndex
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: invalid_index, object: x, team: pay}
            exp_annotations:
              summary: "db: invalid index on x, for 1h 0m 0s"
              description: "No query can use an invalid index, yet it may slow writes."
              runbook_url: /runbook#dbtriageinvalidindex
              incidents_url: /incidents?target=db&kind=invalid_index

  - name: DbtriageBufferPoolThrashing
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="buffer_pool_thrashing",level="warning",object="x",team="pay"}
        values: 599 600x1
    alert_rule_test:
      - {alertname: DbtriageBufferPoolThrashing, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageBufferPoolThrashing
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: buffer_pool_thrashing, object: x, team: pay}
            exp_annotations:
              summary: "db: buffer pool thrashing on x, for 10m 0s"
              description: "The working set does not fit the buffer pool, so pages are read in again and again."
              runbook_url: /runbook#dbtriagebufferpoolthrashing
              incidents_url: /incidents?target=db&kind=buffer_pool_thrashing

  - name: DbtriageLoadSpike
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="load_spike",level="warning",team="pay"}
        values: 59 60
    alert_rule_test:
      - {alertname: DbtriageLoadSpike, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageLoadSpike
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: load_spike, team: pay}
            exp_annotations:
              summary: "db: load spike, for 1m 0s"
              description: "Far more sessions are at work than usual, and no lock explains it."
              runbook_url: /runbook#dbtriageloadspike
              incidents_url: /incidents?target=db&kind=load_spike

  - name: DbtriageQueryDrift
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="query_drift",level="warning",object="x",team="pay"}
        values: 1799 1800x1
    alert_rule_test:
      - {alertname: DbtriageQueryDrift, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageQueryDrift
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: query_drift, object: x, team: pay}
            exp_annotations:
              summary: "db: query drift on x, for 30m 0s"
              description: "A statement does far more work for each call than it used to."
              runbook_url: /runbook#dbtriagequerydrift
              incidents_url: /incidents?target=db&kind=query_drift

  - name: DbtriageTargetDown
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="target_down",level="critical",object="x",team="pay"}
        values: 59 60
    alert_rule_test:
      - {alertname: DbtriageTargetDown, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageTargetDown
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: critical, target: db, kind: target_down, object: x, team: pay}
            exp_annotations:
              summary: "db: target down on x, for 1m 0s"
              description: "The server is down, hung or refusing dbtriage's login. The target_down finding says which."
              runbook_url: /runbook#dbtriagetargetdown
              incidents_url: /incidents?target=db&kind=target_down

  - name: DbtriageBlindSpot
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="blind_spot",level="warning",object="x",team="pay"}
        values: 299 300
    alert_rule_test:
      - {alertname: DbtriageBlindSpot, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageBlindSpot
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: warning, target: db, kind: blind_spot, team: pay}
            exp_annotations:
              summary: "db: blind spot"
              description: "dbtriage cannot see some sessions or locks, so other alerts may stay silent. The finding has the fix."
              runbook_url: /runbook#dbtriageblindspot
              incidents_url: /incidents?target=db&kind=blind_spot

  - name: DbtriageMissingSafetyNet
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="missing_safety_net",level="info",object="x",team="pay"}
        values: 1799 1800
    alert_rule_test:
      - {alertname: DbtriageMissingSafetyNet, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageMissingSafetyNet
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: info, target: db, kind: missing_safety_net, team: pay}
            exp_annotations:
              summary: "db: missing safety net"
              description: "A time-out or a connection limit that would contain an incident is not set."
              runbook_url: /runbook#dbtriagemissingsafetynet
              incidents_url: /incidents?target=db&kind=missing_safety_net

  - name: DbtriageUnusedIndex
    interval: 5s
    input_series:
      - series: dbtriage_cause_open_seconds{target="db",kind="unused_index",level="info",object="x",team="pay"}
        values: 86399 86400
    alert_rule_test:
      - {alertname: DbtriageUnusedIndex, eval_time: 0s, exp_alerts: []}
      - alertname: DbtriageUnusedIndex
        eval_time: 5s
        exp_alerts:
          - exp_labels: {severity: info, target: db, kind: unused_index, team: pay}
            exp_annotations:
              summary: "db: unused index"
              description: "Indexes that nothing needs slow writes and take room in the buffer pool."
              runbook_url: /runbook#dbtriageunusedindex
              incidents_url: /incidents?target=db&kind=unused_index
