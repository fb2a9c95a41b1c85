# An example for Alertmanager 0.25 or later, in which one pile-up is one page. Replace the webhooks with your own
# receivers, or copy the routes and inhibit_rules into the config that you have.
route:
  receiver: chat
  group_by: [target]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      repeat_interval: 1h
    - matchers: [severity="info"]
      receiver: tickets
      repeat_interval: 4d

receivers:
  - name: pager
    webhook_configs: [{url: "http://127.0.0.1:5001/pager", send_resolved: true}]
  - name: chat
    webhook_configs: [{url: "http://127.0.0.1:5001/chat", send_resolved: true}]
  - name: tickets
    webhook_configs: [{url: "http://127.0.0.1:5001/tickets", send_resolved: true}]

# A cause silences its symptoms. Alertmanager takes two absent labels for equal, so each source must have the label.
inhibit_rules:
  # A lock queue fills connection slots, ages transactions and slows statements. A row lock queue is on both sides:
  # the other causes silence it, and it silences the other symptoms.
  - source_matchers:
      - &lock_causes alertname=~"Dbtriage(CommitsStalled|MetadataLockQueue|BlockingDdl|LockCycle|WideLock|RowLockQueue)"
      - target!=""
    target_matchers:
      - alertname=~"Dbtriage(RowLockQueue|ConnectionsExhausted|ConnectionsNearLimit|ConnectionLeak|PoolOversized|IdleInTransaction|LongTransaction|MetadataDeadlockRisk|QueryDrift)"
    equal: [target]

  # It also backs up the poolers in front of the server, which are other targets of the same `cluster`.
  - source_matchers: [*lock_causes, db_cluster!=""]
    target_matchers: [alertname="DbtriagePoolerQueue"]
    equal: [db_cluster]

  # These two say more about the same queue.
  - source_matchers: ['alertname=~"Dbtriage(BlockingDdl|LockCycle)"', target!=""]
    target_matchers: [alertname="DbtriageMetadataLockQueue"]
    equal: [target]

  # Clients that queue in a pooler use up its max_client_conn.
  - source_matchers: [alertname="DbtriagePoolerQueue", target!=""]
    target_matchers: ['alertname=~"DbtriageConnections(Exhausted|NearLimit)"']
    equal: [target]

  # The worse of two alerts on one subject.
  - source_matchers: [alertname="DbtriageConnectionsExhausted", target!=""]
    target_matchers: [alertname="DbtriageConnectionsNearLimit"]
    equal: [target]
  - source_matchers: [alertname="DbtriageWraparoundAhead", target!=""]
    target_matchers: [alertname="DbtriageVacuumBlocked"]
    equal: [target]
  - source_matchers: [alertname="DbtriageWraparoundAhead", target!=""]
    target_matchers: [alertname="DbtriageWraparound"]
    equal: [target]
  - source_matchers: [alertname="DbtriageWraparoundImminent", target!=""]
    target_matchers: ['alertname=~"Dbtriage(Wraparound|WraparoundAhead|VacuumBlocked)"']
    equal: [target]
  - source_matchers: [alertname="DbtriageWalFillingDisk", target!=""]
    target_matchers: [alertname="DbtriageWalRetained"]
    equal: [target]
  - source_matchers: [alertname="DbtriageIdsNearlyGone", target!=""]
    target_matchers: [alertname="DbtriageIdsRunningOut"]
    equal: [target, object]
