-- Text comes for transactions older than :text_from_seconds, for all but the idle if :busy_text, and for :text_pids.
-- `query` is not cut here, since string functions fail on another database's encoding.
SELECT pid, leader_pid, backend_type, datid, usesysid, application_name,
       coalesce(host(client_addr), CASE WHEN client_port = -1 THEN 'localhost' END) AS host,
       client_port, backend_start, state, wait_event_type, wait_event, is_monitor, is_at_rest, digest,
       date_part('epoch', clock_timestamp() - backend_start) AS connected_seconds,
       date_part('epoch', clock_timestamp() - xact_start) AS transaction_seconds,
       date_part('epoch', clock_timestamp() - state_change) AS state_seconds,
       backend_xid AS xid, age(backend_xid) AS xid_age,
       backend_xmin AS xmin, age(backend_xmin) AS xmin_age,
       CASE WHEN pid = ANY (:text_pids::int[])
              OR :busy_text::boolean AND state <> 'idle'
              OR state = 'idle in transaction (aborted)'
              OR xact_start <= clock_timestamp() - :text_from_seconds::float8 * interval '1 second'
            THEN query END AS query
FROM changed_backends;
