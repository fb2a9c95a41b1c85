# Alert rules for dbtriage. They need Prometheus 2.42 or later. Scrape and evaluate every 5 s to be paged
# within 30 s of a pile-up. docs/paging.md says how to route them, docs/runbook.md has an entry for each alert, and
# tests/rules has its tests.
#
# Severity `critical` means that queries are stuck or soon will be; `warning` can wait until morning, `info` for
# longer. To change who is woken and when, edit `severity` and `for`.
#
# Every rule has the same form:
#
#   max without (alertname, alertstate, severity, LABELS THAT CAN CHANGE) (
#     CONDITION
#     or ALERTS{alertname="THIS ALERT", alertstate="firing"}
#     and on (job, instance, target) dbtriage:lost_sight{collector=~"all|COLLECTORS THAT IT NEEDS"})
#
# - `without` drops the labels that can change in mid-incident, such as the level and the culprit, so that the
#   clock runs on and the alert stays one alert. Your own target labels pass through. The summary looks the
#   culprit up instead, quoting each name with %q.
# - The ALERTS term keeps a firing alert firing while dbtriage cannot see, since having no data is not recovery.
#   It lets go when sight returns or the target is removed.
# - `keep_firing_for` bridges the few polls that a finding needs to open again. It is longer for a lock queue than
#   for its symptoms, which end a little later and would page as soon as nothing silenced them.
#
# A rule on dbtriage_findings takes `summary: *finding`. Keep all rules in this group, below dbtriage:lost_sight.
groups:
  - name: dbtriage
    rules:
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

      - alert: DbtriageMetadataLockQueue
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="metadata_lock_queue"} > 0
            or ALERTS{alertname="DbtriageMetadataLockQueue", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|locks"})
        for: 10s
        keep_firing_for: 35s
        labels: {severity: critical}
        annotations:
          # As in "orders-db: metadata lock queue on shop.orders caused by checkout". It names up to three culprits,
          # by user if they have no application name, and the last one seen while sight is lost.
          summary: &finding >-
            {{ $labels.target }}: {{ $labels.kind | reReplaceAll "_" " " | reReplaceAll "ddl" "DDL" }}
            {{- $target := printf "job=%q,instance=%q,target=%q" $labels.job $labels.instance $labels.target }}
            {{- $match := printf "%s,kind=%q" $target $labels.kind }}
            {{- with $labels.object }}{{ $match = printf "%s,object=%q" $match . }}{{ end }}
            {{- $open := printf "max by (object, application_name) (dbtriage_findings{%s} > 0)" $match }}
            {{- $last := printf "topk(1, max_over_time(timestamp(%s)[1h:5s]))" $open }}
            {{- range $i, $found := or (query $open) (query $last) | sortByLabel "application_name" }}
            {{- if eq $i 3 }}; and more{{ else if lt $i 3 }}
            {{- if $i }};{{ end }}
            {{- with $found.Labels.object }} on {{ . }}{{ end }}
            {{- with $found.Labels.application_name }} caused by {{ . }}{{ else }}
            {{- $users := "" }}
            {{- if match "^(idle_in|long)_transaction$" $labels.kind }}
            {{- $users = printf "dbtriage_%s_max_seconds{%s" (reReplaceAll "long_" "" $labels.kind) $target }}
            {{- else if match "lock_queue|ddl|wide_lock|risk" $labels.kind }}
            {{- $users = printf "dbtriage_root_blocker_waiters{%s,object=%q" $target $found.Labels.object }}
            {{- end }}
            {{- with $users }}{{ range printf "topk(1, %s,application_name='',user!=''})" . | query }}
            probably caused by user {{ .Labels.user }}{{ end }}{{ end }}
            {{- end }}{{ end }}
            {{- else }}{{ with $labels.object }} on {{ . }}{{ end }}{{ end }}
          description: >-
            Sessions wait for a lock on the whole table or server. The finding says what is safe to run for this
            queue.
          runbook_url: docs/runbook.md#dbtriagemetadatalockqueue
          # Under the daemon's --web.external-url, or the last one seen while the daemon is down.
          incidents_url: &incidents >-
            {{ $daemon := printf "dbtriage_web_info{job=%q,instance=%q}" $labels.job $labels.instance }}
            {{- with or (query $daemon) (printf "last_over_time(%s[1h])" $daemon | query) }}
            {{- first . | label "external_url" }}{{ end }}/incidents
            {{- with $labels.target }}?target={{ urlquery . }}{{ end }}
            {{- with $labels.kind }}&kind={{ . }}{{ end }}

      - alert: DbtriageCommitsStalled
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="commits_stalled"} > 0
            or ALERTS{alertname="DbtriageCommitsStalled", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions"})
        for: 10s
        keep_firing_for: 35s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Commits wait for a replica that does not answer. Restore it, and end none of the sessions.
          runbook_url: docs/runbook.md#dbtriagecommitsstalled
          incidents_url: *incidents

      - alert: DbtriageBlockingDdl
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="blocking_ddl"} > 0
            or ALERTS{alertname="DbtriageBlockingDdl", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|locks"})
        for: 10s
        keep_firing_for: 35s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: >-
            A schema change is copying the table, and writes wait until it ends. Check its progress, then wait or cancel
            it.
          runbook_url: docs/runbook.md#dbtriageblockingddl
          incidents_url: *incidents

      - alert: DbtriageMetadataDeadlockRisk
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="metadata_deadlock_risk"} > 0
            or ALERTS{alertname="DbtriageMetadataDeadlockRisk", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|locks"})
        for: 10s
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: >-
            A DDL holds one exclusive metadata lock and waits for another, so transactions that use both tables can
            fail.
          runbook_url: docs/runbook.md#dbtriagemetadatadeadlockrisk
          incidents_url: *incidents

      - alert: DbtriageMetadataDeadlock
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="metadata_deadlock"} > 0
            or ALERTS{alertname="DbtriageMetadataDeadlock", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|metadata_deadlocks"})
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A transaction was rolled back in a deadlock over metadata locks, which InnoDB does not report.
          runbook_url: docs/runbook.md#dbtriagemetadatadeadlock
          incidents_url: *incidents

      - alert: DbtriageLockCycle
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="lock_cycle"} > 0
            or ALERTS{alertname="DbtriageLockCycle", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|locks|row_locks"})
        for: 10s
        keep_firing_for: 35s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Sessions wait for each other in a cycle that the server has not broken. End one of them.
          runbook_url: docs/runbook.md#dbtriagelockcycle
          incidents_url: *incidents

      - alert: DbtriageRowLockQueue
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="row_lock_queue"} > 0
            or ALERTS{alertname="DbtriageRowLockQueue", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|locks|row_locks"})
        for: 30s
        keep_firing_for: 25s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Sessions keep waiting for rows that another transaction has locked.
          runbook_url: docs/runbook.md#dbtriagerowlockqueue
          incidents_url: *incidents

      - alert: DbtriageWideLock
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="wide_lock"} > 0
            or ALERTS{alertname="DbtriageWideLock", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|row_locks"})
        for: 30s
        keep_firing_for: 35s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: One transaction has locked far more of the table than it changed, and others wait for it.
          runbook_url: docs/runbook.md#dbtriagewidelock
          incidents_url: *incidents

      # Some programs queue on these by design.
      - alert: DbtriageAdvisoryLockQueue
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="advisory_lock_queue"} > 0
            or ALERTS{alertname="DbtriageAdvisoryLockQueue", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|locks"})
        for: 1m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Sessions keep waiting for a lock that the application takes by name or number.
          runbook_url: docs/runbook.md#dbtriageadvisorylockqueue
          incidents_url: *incidents

      # A deadlock's finding stays open for five minutes, so a single one never fires this.
      - alert: DbtriageDeadlock
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="deadlock"} > 0
            or ALERTS{alertname="DbtriageDeadlock", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|deadlocks"})
        for: 10m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Deadlocks have recurred for ten minutes. Each one rolls a transaction back.
          runbook_url: docs/runbook.md#dbtriagedeadlock
          incidents_url: *incidents

      # If it blocks anyone, a lock alert pages.
      - alert: DbtriageIdleInTransaction
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="idle_in_transaction"} > 0
            or ALERTS{alertname="DbtriageIdleInTransaction", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|transactions"})
        for: 1m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A session sits idle inside a transaction, and keeps its locks and its snapshot.
          runbook_url: docs/runbook.md#dbtriageidleintransaction
          incidents_url: *incidents

      - alert: DbtriageLongTransaction
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="long_transaction"} > 0
            or ALERTS{alertname="DbtriageLongTransaction", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|transactions"})
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A transaction has stayed open well past the long_transaction threshold.
          runbook_url: docs/runbook.md#dbtriagelongtransaction
          incidents_url: *incidents

      - alert: DbtriageConnectionsExhausted
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="connections_exhausted", level="critical"} > 0
            or ALERTS{alertname="DbtriageConnectionsExhausted", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|role_limits|settings"})
        for: 30s
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Every connection slot under some limit is taken, so logins are refused.
          runbook_url: docs/runbook.md#dbtriageconnectionsexhausted
          incidents_url: *incidents

      - alert: DbtriageConnectionsNearLimit
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="connections_exhausted", level!="info"} > 0
            or ALERTS{alertname="DbtriageConnectionsNearLimit", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|role_limits|settings"})
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Four in five connection slots under some limit are taken.
          runbook_url: docs/runbook.md#dbtriageconnectionsnearlimit
          incidents_url: *incidents

      - alert: DbtriagePoolerQueue
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="pooler_queue"} > 0
            or ALERTS{alertname="DbtriagePoolerQueue", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector="all"})
        for: 30s
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Clients keep waiting in PgBouncer for a server connection.
          runbook_url: docs/runbook.md#dbtriagepoolerqueue
          incidents_url: *incidents

      # The other causes are guesses, and have the level info.
      - alert: DbtriagePooledSessionState
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="pooled_session_state", level!="info"} > 0
            or ALERTS{alertname="DbtriagePooledSessionState", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions|session_state"})
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A session-level advisory lock is left on a backend that clients share, so it excludes no one.
          runbook_url: docs/runbook.md#dbtriagepooledsessionstate
          incidents_url: *incidents

      - alert: DbtriageConnectionLeak
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="connection_leak"} > 0
            or ALERTS{alertname="DbtriageConnectionLeak", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions"})
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: An application's connections keep rising while its work does not.
          runbook_url: docs/runbook.md#dbtriageconnectionleak
          incidents_url: *incidents

      # A pool that is merely idle has the level info.
      - alert: DbtriagePoolOversized
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="pool_oversized", level!="info"} > 0
            or ALERTS{alertname="DbtriagePoolOversized", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions"})
        for: 10m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Many more sessions wait on each other than work. A smaller pool would do as much.
          runbook_url: docs/runbook.md#dbtriagepooloversized
          incidents_url: *incidents

      - alert: DbtriageConnectionChurn
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="connection_churn"} > 0
            or ALERTS{alertname="DbtriageConnectionChurn", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions"})
        for: 15m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Connections are opened for one request each.
          runbook_url: docs/runbook.md#dbtriageconnectionchurn
          incidents_url: *incidents

      - alert: DbtriageConnectionBudgetExceeded
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="connection_budget_exceeded"} > 0
            or ALERTS{alertname="DbtriageConnectionBudgetExceeded", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|sessions"})
        for: 15m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: The pools may open more connections than there are slots, as they will under load or in a deploy.
          runbook_url: docs/runbook.md#dbtriageconnectionbudgetexceeded
          incidents_url: *incidents

      # For a ticket queue; route it to no pager.
      - alert: DbtriageMissingSafetyNet
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="missing_safety_net"} > 0
            or ALERTS{alertname="DbtriageMissingSafetyNet", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|role_limits|settings"})
        for: 30m
        keep_firing_for: 15s
        labels: {severity: info}
        annotations:
          summary: *finding
          description: A time-out or a connection limit that would contain an incident is not set.
          runbook_url: docs/runbook.md#dbtriagemissingsafetynet
          incidents_url: *incidents

      - alert: DbtriageBlindSpot
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="blind_spot", level!="info"} > 0
            or ALERTS{alertname="DbtriageBlindSpot", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector="all"})
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: >-
            dbtriage cannot see some sessions or locks, so other alerts may stay silent. The finding says what fixes it.
          runbook_url: docs/runbook.md#dbtriageblindspot
          incidents_url: *incidents

      - alert: DbtriagePurgeBlocked
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="purge_blocked"} > 0
            or ALERTS{alertname="DbtriagePurgeBlocked", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|history_list"})
        for: 5m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: InnoDB's history list is long and cannot be purged, so reads slow down and undo takes more disk.
          runbook_url: docs/runbook.md#dbtriagepurgeblocked
          incidents_url: *incidents

      - alert: DbtriageVacuumBlocked
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="vacuum_blocked"} > 0
            or ALERTS{alertname="DbtriageVacuumBlocked", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|xmin_horizon"})
        for: 10m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Vacuum cannot remove dead rows, so tables swell and reads slow down.
          runbook_url: docs/runbook.md#dbtriagevacuumblocked
          incidents_url: *incidents

      - alert: DbtriageWraparoundAhead
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="vacuum_blocked", level="critical"} > 0
            or ALERTS{alertname="DbtriageWraparoundAhead", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|xmin_horizon"})
        for: 5m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Vacuum is a billion transactions behind. At about two billion the server refuses writes.
          runbook_url: docs/runbook.md#dbtriagewraparoundahead
          incidents_url: *incidents

      - alert: DbtriageReplicationBroken
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="replication_broken", level="critical"} > 0
            or ALERTS{alertname="DbtriageReplicationBroken", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|replication"})
        for: 2m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: A replica no longer follows its source. Its readers see old data, and a failover would lose the rest.
          runbook_url: docs/runbook.md#dbtriagereplicationbroken
          incidents_url: *incidents

      - alert: DbtriageReplicationStopped
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="replication_broken", level="warning"} > 0
            or ALERTS{alertname="DbtriageReplicationStopped", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|replication"})
        for: 30m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: Someone has stopped replication and not started it again.
          runbook_url: docs/runbook.md#dbtriagereplicationstopped
          incidents_url: *incidents

      - alert: DbtriageReplicationLag
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="replication_lag"} > 0
            or ALERTS{alertname="DbtriageReplicationLag", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|replication"})
        for: 2m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A replica's readers see old data, and a failover would be slow or lose changes.
          runbook_url: docs/runbook.md#dbtriagereplicationlag
          incidents_url: *incidents

      - alert: DbtriageWalRetained
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="wal_retained"} > 0
            or ALERTS{alertname="DbtriageWalRetained", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|replication|archiver"})
        for: 10m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A slot or the archiver keeps WAL, which will fill the disk.
          runbook_url: docs/runbook.md#dbtriagewalretained
          incidents_url: *incidents

      - alert: DbtriageWalFillingDisk
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="wal_retained", level="critical"} > 0
            or ALERTS{alertname="DbtriageWalFillingDisk", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|replication|archiver"})
        for: 5m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: Far too much WAL is kept. PostgreSQL stops when its disk is full.
          runbook_url: docs/runbook.md#dbtriagewalfillingdisk
          incidents_url: *incidents

      - alert: DbtriageWraparound
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="wraparound"} > 0
            or ALERTS{alertname="DbtriageWraparound", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|freeze_ages"})
        for: 10m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A database is about half-way to where PostgreSQL refuses writes.
          runbook_url: docs/runbook.md#dbtriagewraparound
          incidents_url: *incidents

      - alert: DbtriageWraparoundImminent
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="wraparound", level="critical"} > 0
            or ALERTS{alertname="DbtriageWraparoundImminent", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|freeze_ages"})
        for: 5m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: PostgreSQL will soon refuse writes, and freezing large tables takes hours.
          runbook_url: docs/runbook.md#dbtriagewraparoundimminent
          incidents_url: *incidents

      - alert: DbtriageIdsRunningOut
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="ids_running_out"} > 0
            or ALERTS{alertname="DbtriageIdsRunningOut", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|id_counters"})
        for: 30m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A column nears its largest value. Then every insert fails.
          runbook_url: docs/runbook.md#dbtriageidsrunningout
          incidents_url: *incidents

      - alert: DbtriageIdsNearlyGone
        expr: |
          max without (alertname, alertstate, severity, level, application_name) (
            dbtriage_findings{kind="ids_running_out", level="critical"} > 0
            or ALERTS{alertname="DbtriageIdsNearlyGone", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|id_counters"})
        for: 5m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: *finding
          description: A column has few ids left, and widening a large table takes long.
          runbook_url: docs/runbook.md#dbtriageidsnearlygone
          incidents_url: *incidents

      - alert: DbtriageTempSpill
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="temp_spill"} > 0
            or ALERTS{alertname="DbtriageTempSpill", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|temp_files|sessions"})
        for: 5m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A statement fills the disk with temporary files.
          runbook_url: docs/runbook.md#dbtriagetempspill
          incidents_url: *incidents

      - alert: DbtriageInvalidIndex
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="invalid_index"} > 0
            or ALERTS{alertname="DbtriageInvalidIndex", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|indexes"})
        for: 1h
        keep_firing_for: 1m
        labels: {severity: info}
        annotations:
          summary: *finding
          description: No query can use an invalid index, yet it may slow writes.
          runbook_url: docs/runbook.md#dbtriageinvalidindex
          incidents_url: *incidents

      - alert: DbtriageBufferPoolThrashing
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="buffer_pool_thrashing"} > 0
            or ALERTS{alertname="DbtriageBufferPoolThrashing", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|buffer_pool"})
        for: 10m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: The working set does not fit the buffer pool, so pages are read in again and again.
          runbook_url: docs/runbook.md#dbtriagebufferpoolthrashing
          incidents_url: *incidents

      - alert: DbtriageQueryDrift
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="query_drift"} > 0
            or ALERTS{alertname="DbtriageQueryDrift", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|statements"})
        for: 30m
        # After a restart on either side, the finding needs two readings of the statistics to open again.
        keep_firing_for: 15m
        labels: {severity: warning}
        annotations:
          summary: *finding
          description: A statement does far more work for each call than it used to.
          runbook_url: docs/runbook.md#dbtriagequerydrift
          incidents_url: *incidents

      - alert: DbtriageUnusedIndex
        expr: |
          max without (alertname, alertstate, severity, level, application_name, object) (
            dbtriage_findings{kind="unused_index"} > 0
            or ALERTS{alertname="DbtriageUnusedIndex", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|indexes"})
        for: 1d
        keep_firing_for: 1m
        labels: {severity: info}
        annotations:
          summary: *finding
          description: Indexes that nothing needs slow writes and take room in the buffer pool.
          runbook_url: docs/runbook.md#dbtriageunusedindex
          incidents_url: *incidents

      # This rule and the next go by the raw series, whatever dbtriage's thresholds. Neither starts to fire while the
      # alert above that names the cause does; once firing, each runs its own course.
      - alert: DbtriageHistoryListGrowing
        expr: |
          max without (alertname, alertstate, severity) (
            dbtriage_innodb_history_list_length > 100000 and deriv(dbtriage_innodb_history_list_length[15m]) > 0
            unless on (job, instance, target) (
              ALERTS{alertname="DbtriagePurgeBlocked", alertstate="firing"}
              unless on (job, instance, target) ALERTS{alertname="DbtriageHistoryListGrowing", alertstate="firing"})
            or ALERTS{alertname="DbtriageHistoryListGrowing", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector=~"all|history_list"})
        for: 10m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }}: InnoDB's history list is long and still growing"
          description: Purge is held back or cannot keep up, so reads slow down and undo takes more disk.
          runbook_url: docs/runbook.md#dbtriagehistorylistgrowing
          incidents_url: *incidents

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
          runbook_url: docs/runbook.md#dbtriagehitratiodrop
          incidents_url: *incidents

      - alert: DbtriageTargetDown
        expr: |
          max without (alertname, alertstate, severity) (
            dbtriage_up == 0
            or ALERTS{alertname="DbtriageTargetDown", alertstate="firing"}
            and on (job, instance, target) dbtriage:lost_sight{collector="all"})
        for: 1m
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.target }}: dbtriage cannot reach the server"
          description: The server is down, hung or refusing dbtriage's login. The target_down finding says which.
          runbook_url: docs/runbook.md#dbtriagetargetdown
          incidents_url: *incidents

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
          runbook_url: docs/runbook.md#dbtriagepollsstale
          incidents_url: *incidents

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
          runbook_url: docs/runbook.md#dbtriagedown

      - alert: DbtriageAbsent
        expr: |
          absent(dbtriage_build_info) unless on () ALERTS{alertname="DbtriageDown"}
        for: 2m
        keep_firing_for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ with $labels.instance }}{{ . }}: {{ end }}dbtriage is not among Prometheus's scrape targets"
          description: The scrape job is missing, or service discovery does not find the daemon, so no alert can fire.
          runbook_url: docs/runbook.md#dbtriageabsent

      - alert: DbtriageConfigRefused
        expr: |
          dbtriage_config_last_reload_successful == 0
        for: 5m
        keep_firing_for: 15s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: dbtriage has refused its new config"
          description: The earlier config stays in use, but the daemon would not start again. Its log names the mistake.
          runbook_url: docs/runbook.md#dbtriageconfigrefused
