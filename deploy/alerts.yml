# Alert rules for dbtriage. They need Prometheus 2.42 or later. docs/paging.md says how to route them, docs/runbook.md
# has an entry for each alert, and tests/rules has its tests.
#
# The daemon decides how bad a finding is and what is a symptom of what, and it times each cause. A rule says only after
# how many seconds at a level people are told, so edit that number. `critical` means that clients are stuck or soon
# will be; `warning` can wait until morning, `info` for longer.
groups:
  - name: dbtriage
    interval: 5s
    rules:
      # A cause's time at a level or worse. It never falls while it lasts, and it stands still through a short gap,
      # and while the daemon or the target is away, since having no data is not recovery.
      - record: dbtriage:open_seconds
        expr: |
          dbtriage:open_seconds > dbtriage_cause_open_seconds
          or dbtriage_cause_open_seconds
          or ignoring (external_url) (
            dbtriage:open_seconds and last_over_time(dbtriage_cause_open_seconds[20s])
            or dbtriage:open_seconds and last_over_time(dbtriage_cause_open_seconds{kind="query_drift"}[15m])
            or dbtriage:open_seconds and on (job, instance) min_over_time(up[1m]) == 0
            or dbtriage:open_seconds and on (job, instance, target) dbtriage_up == 0)

      # Its culprit, or the last one seen.
      - record: dbtriage:session_id
        expr: |
          dbtriage_cause_session_id
          or on (job, instance, target, kind, object)
            (dbtriage:session_id and on (job, instance, target, kind, object) dbtriage:open_seconds)

      # Long enough for semi-sync's default time-out to end it first.
      - alert: DbtriageCommitsStalled
        expr: dbtriage:open_seconds{kind="commits_stalled", level="critical"} >= 9
        labels: &by_level {severity: "{{ $labels.level }}", level: "", external_url: ""}
        annotations:
          # "db: row lock queue on shop.orders, 21 stuck for 12s; culprit: session 812 on db (checkout, idle)"
          summary: &summary >-
            {{ $labels.target }}: {{ reReplaceAll "_" " " $labels.kind }}{{ with $labels.object }} on {{ . }}{{ end }},
            {{- $of := printf "{job=%q,instance=%q,target=%q,kind=%q,object=%q}"
            $labels.job $labels.instance $labels.target $labels.kind $labels.object }}
            {{- range printf "dbtriage_cause_stuck_sessions%s" $of | query }} {{ .Value }} stuck{{ end }}
            {{- range printf "floor(max(dbtriage:open_seconds%s))" $of | query }} for
            {{ humanizeDuration .Value }}{{ end }}
            {{- range printf "dbtriage:session_id%s" $of | query }}; culprit:
            {{- with .Value }} session {{ printf "%.0f" . }}{{ end }} on {{ .Labels.culprit_target }}
            ({{ or .Labels.application_name .Labels.user "no name" }},
            {{ reReplaceAll "_" " " .Labels.state }}){{ end }}
          description: Commits wait for a replica that does not answer. Restore it, and end none of the sessions.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagecommitsstalled"
          incidents_url: &incidents >-
            {{ $labels.external_url }}/incidents?target={{ urlquery $labels.target }}&kind={{ $labels.kind }}

      - alert: DbtriageMetadataLockQueue
        expr: |
          dbtriage:open_seconds{kind="metadata_lock_queue", level="critical"} >= 7
          or ignoring (level) dbtriage:open_seconds{kind="metadata_lock_queue", level="warning"} >= 20
        labels: *by_level
        annotations:
          summary: *summary
          description: Sessions wait for a lock on the whole table or server. The finding says what is safe to run.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagemetadatalockqueue"
          incidents_url: *incidents

      - alert: DbtriageBlockingDdl
        expr: |
          dbtriage:open_seconds{kind="blocking_ddl", level="critical"} >= 7
          or ignoring (level) dbtriage:open_seconds{kind="blocking_ddl", level="warning"} >= 20
        labels: *by_level
        annotations:
          summary: *summary
          description: >-
            A schema change is at work, and others wait until it ends. Check its progress, then wait or cancel it.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageblockingddl"
          incidents_url: *incidents

      - alert: DbtriageLockCycle
        expr: dbtriage:open_seconds{kind="lock_cycle", level="critical"} >= 7
        labels: *by_level
        annotations:
          summary: *summary
          description: Sessions wait for each other in a cycle that the server has not broken. Cancel one of them.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagelockcycle"
          incidents_url: *incidents

      - alert: DbtriageRowLockQueue
        expr: |
          dbtriage:open_seconds{kind="row_lock_queue", level="critical"} >= 7
          or ignoring (level) dbtriage:open_seconds{kind="row_lock_queue", level="warning"} >= 20
        labels: *by_level
        annotations:
          summary: *summary
          description: Sessions keep waiting for rows that another transaction has locked.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagerowlockqueue"
          incidents_url: *incidents

      - alert: DbtriageWideLock
        expr: |
          dbtriage:open_seconds{kind="wide_lock", level="critical"} >= 7
          or ignoring (level) dbtriage:open_seconds{kind="wide_lock", level="warning"} >= 20
        labels: *by_level
        annotations:
          summary: *summary
          description: One transaction has locked far more of the table than it changed, and others wait for it.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagewidelock"
          incidents_url: *incidents

      - alert: DbtriageAdvisoryLockQueue
        expr: |
          dbtriage:open_seconds{kind="advisory_lock_queue", level="critical"} >= 7
          or ignoring (level) dbtriage:open_seconds{kind="advisory_lock_queue", level="warning"} >= 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Sessions keep waiting for a lock that the application takes by name or number.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageadvisorylockqueue"
          incidents_url: *incidents

      - alert: DbtriagePoolerQueue
        expr: |
          dbtriage:open_seconds{kind="pooler_queue", level="critical"} >= 7
          or ignoring (level) dbtriage:open_seconds{kind="pooler_queue", level="warning"} >= 30
        labels: *by_level
        annotations:
          summary: *summary
          description: Clients keep waiting in PgBouncer for a server connection.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagepoolerqueue"
          incidents_url: *incidents

      - alert: DbtriageMetadataDeadlockRisk
        expr: dbtriage:open_seconds{kind="metadata_deadlock_risk", level="warning"} >= 10
        labels: *by_level
        annotations:
          summary: *summary
          description: >-
            A DDL holds one exclusive metadata lock and waits for another, so transactions that use both can fail.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagemetadatadeadlockrisk"
          incidents_url: *incidents

      - alert: DbtriageMetadataDeadlock
        expr: dbtriage:open_seconds{kind="metadata_deadlock", level="warning"} >= 0
        labels: *by_level
        annotations:
          summary: *summary
          description: A transaction was rolled back in a deadlock over metadata locks, which InnoDB does not report.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagemetadatadeadlock"
          incidents_url: *incidents

      # A deadlock's finding stays open for five minutes, so a single one never fires this.
      - alert: DbtriageDeadlock
        expr: dbtriage:open_seconds{kind="deadlock", level="warning"} >= 10 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Deadlocks have recurred for ten minutes. Each one rolls a transaction back.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagedeadlock"
          incidents_url: *incidents

      # It is critical only through a symptom, such as a standby that cannot replay.
      - alert: DbtriageIdleInTransaction
        expr: |
          dbtriage:open_seconds{kind="idle_in_transaction", level="critical"} >= 30
          or ignoring (level) dbtriage:open_seconds{kind="idle_in_transaction", level="warning"} >= 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A session sits idle inside a transaction, and keeps its locks and its snapshot.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageidleintransaction"
          incidents_url: *incidents

      - alert: DbtriageLongTransaction
        expr: dbtriage:open_seconds{kind="long_transaction", level="warning"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A transaction has stayed open well past the long_transaction threshold.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagelongtransaction"
          incidents_url: *incidents

      - alert: DbtriageConnectionsExhausted
        expr: dbtriage:open_seconds{kind="connections_exhausted", level="critical"} >= 30
        labels: *by_level
        annotations:
          summary: *summary
          description: Every connection slot under some limit is taken, so logins are refused.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageconnectionsexhausted"
          incidents_url: *incidents

      - alert: DbtriageConnectionsNearLimit
        expr: |
          dbtriage:open_seconds{kind="connections_exhausted", level="warning"} >= 5 * 60
          unless ignoring (level) dbtriage:open_seconds{kind="connections_exhausted", level="critical"} >= 30
        labels: *by_level
        annotations:
          summary: *summary
          description: Four in five connection slots under some limit are taken.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageconnectionsnearlimit"
          incidents_url: *incidents

      - alert: DbtriagePooledSessionState
        expr: dbtriage:open_seconds{kind="pooled_session_state", level="warning"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A session-level advisory lock is left on a backend that clients share, so it excludes no one.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagepooledsessionstate"
          incidents_url: *incidents

      - alert: DbtriageConnectionLeak
        expr: dbtriage:open_seconds{kind="connection_leak", level="warning"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: An application's connections keep rising while its work does not.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageconnectionleak"
          incidents_url: *incidents

      - alert: DbtriagePoolOversized
        expr: dbtriage:open_seconds{kind="pool_oversized", level="warning"} >= 10 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Many more sessions wait on each other than work. A smaller pool would do as much.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagepooloversized"
          incidents_url: *incidents

      - alert: DbtriageConnectionChurn
        expr: dbtriage:open_seconds{kind="connection_churn", level="warning"} >= 15 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Connections are opened for one request each.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageconnectionchurn"
          incidents_url: *incidents

      - alert: DbtriageConnectionBudgetExceeded
        expr: dbtriage:open_seconds{kind="connection_budget_exceeded", level="warning"} >= 15 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: The pools may open more connections than there are slots, as they will under load or in a deploy.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageconnectionbudgetexceeded"
          incidents_url: *incidents

      - alert: DbtriagePurgeBlocked
        expr: dbtriage:open_seconds{kind="purge_blocked", level="warning"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: InnoDB's history list is long and cannot be purged, so reads slow down and undo takes more disk.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagepurgeblocked"
          incidents_url: *incidents

      - alert: DbtriageWraparoundAhead
        expr: dbtriage:open_seconds{kind="vacuum_blocked", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Vacuum is held back so far that wraparound nears, when the server refuses writes.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagewraparoundahead"
          incidents_url: *incidents

      - alert: DbtriageVacuumBlocked
        expr: |
          dbtriage:open_seconds{kind="vacuum_blocked", level="warning"} >= 10 * 60
          unless ignoring (level) dbtriage:open_seconds{kind="vacuum_blocked", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Vacuum cannot remove dead rows, so tables swell and reads slow down.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagevacuumblocked"
          incidents_url: *incidents

      - alert: DbtriageWraparoundImminent
        expr: dbtriage:open_seconds{kind="wraparound", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: PostgreSQL will soon refuse writes, and freezing large tables takes hours.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagewraparoundimminent"
          incidents_url: *incidents

      - alert: DbtriageWraparound
        expr: |
          dbtriage:open_seconds{kind="wraparound", level="warning"} >= 10 * 60
          unless ignoring (level) dbtriage:open_seconds{kind="wraparound", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A database is about half-way to where PostgreSQL refuses writes.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagewraparound"
          incidents_url: *incidents

      - alert: DbtriageReplicationBroken
        expr: dbtriage:open_seconds{kind="replication_broken", level="critical"} >= 2 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: >-
            A replica no longer follows its source. Its readers see old data, and a failover would lose the rest.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagereplicationbroken"
          incidents_url: *incidents

      - alert: DbtriageReplicationStopped
        expr: |
          dbtriage:open_seconds{kind="replication_broken", level="warning"} >= 30 * 60
          unless ignoring (level) dbtriage:open_seconds{kind="replication_broken", level="critical"} >= 2 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Someone has stopped replication and not started it again.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagereplicationstopped"
          incidents_url: *incidents

      - alert: DbtriageReplicationLag
        expr: |
          dbtriage:open_seconds{kind="replication_lag", level="critical"} >= 2 * 60
          or ignoring (level) dbtriage:open_seconds{kind="replication_lag", level="warning"} >= 2 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A replica's readers see old data, and a failover would be slow or lose changes.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagereplicationlag"
          incidents_url: *incidents

      - alert: DbtriageWalFillingDisk
        expr: dbtriage:open_seconds{kind="wal_retained", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Far too much WAL is kept. PostgreSQL stops when its disk is full.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagewalfillingdisk"
          incidents_url: *incidents

      - alert: DbtriageWalRetained
        expr: |
          dbtriage:open_seconds{kind="wal_retained", level="warning"} >= 10 * 60
          unless ignoring (level) dbtriage:open_seconds{kind="wal_retained", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A slot or the archiver keeps WAL, which will fill the disk.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagewalretained"
          incidents_url: *incidents

      - alert: DbtriageIdsNearlyGone
        expr: dbtriage:open_seconds{kind="ids_running_out", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A column has few ids left, and widening a large table takes long.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageidsnearlygone"
          incidents_url: *incidents

      - alert: DbtriageIdsRunningOut
        expr: |
          dbtriage:open_seconds{kind="ids_running_out", level="warning"} >= 30 * 60
          unless ignoring (level) dbtriage:open_seconds{kind="ids_running_out", level="critical"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A column nears its largest value. Then every insert fails.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageidsrunningout"
          incidents_url: *incidents

      - alert: DbtriageTempSpill
        expr: dbtriage:open_seconds{kind="temp_spill", level="warning"} >= 5 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A statement fills the disk with temporary files.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagetempspill"
          incidents_url: *incidents

      - alert: DbtriageInvalidIndex
        expr: dbtriage:open_seconds{kind="invalid_index", level="warning"} >= 3600
        labels: *by_level
        annotations:
          summary: *summary
          description: No query can use an invalid index, yet it may slow writes.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageinvalidindex"
          incidents_url: *incidents

      - alert: DbtriageBufferPoolThrashing
        expr: dbtriage:open_seconds{kind="buffer_pool_thrashing", level="warning"} >= 10 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: The working set does not fit the buffer pool, so pages are read in again and again.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagebufferpoolthrashing"
          incidents_url: *incidents

      - alert: DbtriageLoadSpike
        expr: dbtriage:open_seconds{kind="load_spike", level="warning"} >= 60
        labels: *by_level
        annotations:
          summary: *summary
          description: Far more sessions are at work than usual, and no lock explains it.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageloadspike"
          incidents_url: *incidents

      - alert: DbtriageQueryDrift
        expr: dbtriage:open_seconds{kind="query_drift", level="warning"} >= 30 * 60
        labels: *by_level
        annotations:
          summary: *summary
          description: A statement does far more work for each call than it used to.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagequerydrift"
          incidents_url: *incidents

      - alert: DbtriageTargetDown
        expr: dbtriage:open_seconds{kind="target_down", level="critical"} >= 60
        labels: *by_level
        annotations:
          summary: *summary
          description: The server is down, hung or refusing dbtriage's login. The target_down finding says which.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagetargetdown"
          incidents_url: *incidents

      # These three are one alert for a target, however many findings it has.
      - alert: DbtriageBlindSpot
        expr: max without (object) (dbtriage:open_seconds{kind="blind_spot", level="warning"}) >= 5 * 60
        labels: *by_level
        annotations:
          summary: &note '{{ $labels.target }}: {{ reReplaceAll "_" " " $labels.kind }}'
          description: >-
            dbtriage cannot see some sessions or locks, so other alerts may stay silent. The finding has the fix.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageblindspot"
          incidents_url: *incidents

      - alert: DbtriageMissingSafetyNet
        expr: max without (object) (dbtriage:open_seconds{kind="missing_safety_net", level="info"}) >= 30 * 60
        labels: *by_level
        annotations:
          summary: *note
          description: A time-out or a connection limit that would contain an incident is not set.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagemissingsafetynet"
          incidents_url: *incidents

      - alert: DbtriageUnusedIndex
        expr: max without (object) (dbtriage:open_seconds{kind="unused_index", level="info"}) >= 24 * 3600
        labels: *by_level
        annotations:
          summary: *note
          description: Indexes that nothing needs slow writes and take room in the buffer pool.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriageunusedindex"
          incidents_url: *incidents

      # It looks only at what has just become known, as after an incident that fell between two scrapes.
      - alert: DbtriageMissedIncident
        expr: |
          (dbtriage_cause_ended_critical_seconds{kind=~".*_queue|blocking_ddl|wide_lock|lock_cycle|commits_stalled"}
            or dbtriage_cause_ended_critical_seconds >= 30)
          unless dbtriage_cause_ended_critical_seconds
            == last_over_time(dbtriage_cause_ended_critical_seconds[5m] offset 15s)
          unless on (job, instance, target, kind, object)
            max_over_time(ALERTS{severity="critical", alertstate="firing"}[45s])
        keep_firing_for: 5m
        labels: {severity: warning, external_url: ""}
        annotations:
          summary: >-
            {{ $labels.target }}: {{ reReplaceAll "_" " " $labels.kind }}{{ with $labels.object }} on {{ . }}{{ end }}
            was critical for {{ printf "%.0f" $value }}s, and has ended
          description: It was critical, and ended before it could page. The record says who caused it.
          runbook_url: "{{ $labels.external_url }}/runbook#dbtriagemissedincident"
          incidents_url: *incidents

      # The rules below go by raw series.
      # The collectors that have stopped seeing, or "all" if the target or dbtriage itself does not answer.
      # One that never could see is left out: an alert that fired without it must be able to end without it.
      - record: dbtriage:lost_sight
        expr: |
          group by (job, instance, target, collector) (
            dbtriage_collector_up == 0
            and on (job, instance, target, collector)
              (max_over_time(dbtriage_collector_up[15m]) == 1 or dbtriage:lost_sight)
            or label_replace(
              dbtriage_up == 0 or ALERTS{alertname=~"Dbtriage.+", target!=""} and on (job, instance) up == 0,
              "collector", "all", "", ""))

      # This rule and the next hold whatever dbtriage's thresholds. Neither starts to fire while the
      # alert above that names the cause does; once firing, each runs its own course.
      - alert: DbtriageHistoryListGrowing
        expr: |
          max without (alertname, alertstate, severity) (
            dbtriage_innodb_history_list_length > 100000 and deriv(dbtriage_innodb_history_list_length[15m]) > 0
            unless on (job, instance, target) (
              (ALERTS{alertname="DbtriagePurgeBlocked", alertstate="firing"}
                or dbtriage:open_seconds{kind="purge_blocked", level="info"})
              unless on (job, instance, target) ALERTS{alertname="DbtriageHistoryListGrowing", alertstate="firing"})
            or ALERTS{alertname="DbtriageHistoryListGrowing", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|history_list"})
        for: 10m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }}: InnoDB's history list is long and still growing"
          description: Purge is held back or cannot keep up, so reads slow down and undo takes more disk.
          runbook_url: >-
            {{ with printf "last_over_time(dbtriage_web_info{job=%q,instance=%q}[1h])"
            $labels.job $labels.instance | query }}{{ first . | label "external_url" }}
            {{- end }}/runbook#dbtriagehistorylistgrowing
          incidents_url: &target_incidents >-
            {{ with printf "last_over_time(dbtriage_web_info{job=%q,instance=%q}[1h])"
            $labels.job $labels.instance | query }}{{ first . | label "external_url" }}
            {{- end }}/incidents?target={{ urlquery $labels.target }}

      # A ratio that is always low, or low in the half hour after a restart, is no drop. Once firing, the alert
      # lasts until the ratio recovers, not until the average has sunk to meet it.
      - alert: DbtriageHitRatioDrop
        expr: |
          max without (alertname, alertstate, severity) (
            dbtriage_buffer_pool_hit_ratio < 0.95
            and on (job, instance, target) (
              avg_over_time(dbtriage_buffer_pool_hit_ratio[3h] offset 20m) - dbtriage_buffer_pool_hit_ratio > 0.03
              or ALERTS{alertname="DbtriageHitRatioDrop", alertstate="firing"})
            unless on (job, instance, target) resets(dbtriage_buffer_pool_requests_total[30m]) > 0
            unless on (job, instance, target) (
              ALERTS{alertname="DbtriageBufferPoolThrashing", alertstate="firing"}
              unless on (job, instance, target) ALERTS{alertname="DbtriageHitRatioDrop", alertstate="firing"})
            or ALERTS{alertname="DbtriageHitRatioDrop", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|buffer_pool"})
        for: 15m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }}: the buffer pool's hit ratio has dropped below 95%"
          description: Many more reads miss the buffer pool than in the hours before.
          runbook_url: >-
            {{ with printf "last_over_time(dbtriage_web_info{job=%q,instance=%q}[1h])"
            $labels.job $labels.instance | query }}{{ first . | label "external_url" }}
            {{- end }}/runbook#dbtriagehitratiodrop
          incidents_url: *target_incidents

      # It compares no clocks, so skew cannot set it off. Widen both spans if `interval` is above a minute.
      - alert: DbtriagePollsStale
        expr: |
          max without (alertname, alertstate, severity) (
            changes(dbtriage_last_poll_timestamp_seconds[2m]) == 0
            and dbtriage_last_poll_timestamp_seconds
            and dbtriage_last_poll_timestamp_seconds offset 2m
            or ALERTS{alertname="DbtriagePollsStale", alertstate="firing"} and on (job, instance) up == 0)
        for: 30s
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.target }}: dbtriage has stopped polling"
          description: No poll has ended for two minutes, so what dbtriage says about this target is old.
          runbook_url: >-
            {{ with printf "last_over_time(dbtriage_web_info{job=%q,instance=%q}[1h])"
            $labels.job $labels.instance | query }}{{ first . | label "external_url" }}
            {{- end }}/runbook#dbtriagepollsstale
          incidents_url: *target_incidents

      # The last three are about the daemon, and have no `target`.
      # A daemon is known by its job's name, or by having answered as dbtriage before.
      - alert: DbtriageDown
        expr: |
          up{job=~".*dbtriage.*"} == 0
          or up == 0 and on (job, instance) (last_over_time(dbtriage_build_info[15m]) or ALERTS{alertname="DbtriageDown"})
        for: 1m
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: Prometheus cannot scrape dbtriage"
          description: No new alert can fire for this daemon's targets. Those that were firing stay firing.
          runbook_url: >-
            {{ with printf "last_over_time(dbtriage_web_info{job=%q,instance=%q}[1h])"
            $labels.job $labels.instance | query }}{{ first . | label "external_url" }}
            {{- end }}/runbook#dbtriagedown

      - alert: DbtriageAbsent
        expr: |
          absent(dbtriage_build_info) unless on () ALERTS{alertname="DbtriageDown"}
        for: 2m
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ with $labels.instance }}{{ . }}: {{ end }}dbtriage is not among Prometheus's scrape targets"
          description: The scrape job is missing, or service discovery does not find the daemon, so no alert can fire.
          runbook_url: >-
            {{ with query "last_over_time(dbtriage_web_info[1h])" }}{{ first . | label "external_url" }}
            {{- end }}/runbook#dbtriageabsent

      - alert: DbtriageConfigRefused
        expr: |
          dbtriage_config_last_reload_successful == 0
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: dbtriage has refused its new config"
          description: The earlier config stays in use, but the daemon would not start again. Its log names the mistake.
          runbook_url: >-
            {{ with printf "last_over_time(dbtriage_web_info{job=%q,instance=%q}[1h])"
            $labels.job $labels.instance | query }}{{ first . | label "external_url" }}
            {{- end }}/runbook#dbtriageconfigrefused
