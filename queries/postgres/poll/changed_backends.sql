-- Every backend but those that have been at rest since before :changed_since, which the client remembers.
-- A brief read of ours is no news either, unless it is this one and, for want of :is_direct, a pooler lends it to others.
WITH changed_backends AS (
  -- The function, since the view joins catalogs whose locks are kept by the lock manager.
  SELECT activity.*, is_monitor, is_at_rest
  -- It copies the text of each backend that it returns, and NULL asks for all. Where texts can be long, it is asked
  -- only about those that may have changed; :busy_pids were not at rest in the reading before.
  FROM (
         SELECT NULL::int AS asked
         WHERE pg_size_bytes(current_setting('track_activity_query_size')) <= 2048
         UNION ALL
         SELECT pg_stat_get_backend_pid(id)
         FROM pg_stat_get_backend_idset() AS id
         WHERE pg_size_bytes(current_setting('track_activity_query_size')) > 2048
           AND (coalesce(pg_stat_get_backend_activity_start(id), 'infinity') >= :changed_since::timestamptz - interval '1 second'
                OR pg_stat_get_backend_xact_start(id) IS NOT NULL
                OR pg_stat_get_backend_pid(id) = ANY (:busy_pids::int[] || :text_pids::int[]))
       ) AS wanted,
       -- Before version 14 there is no query_id, and the name means the outer NULL.
       (SELECT NULL::bigint AS query_id) AS absent,
       LATERAL (SELECT *, query_id AS digest FROM pg_stat_get_activity(asked)) AS activity,
       LATERAL (
         SELECT pid = pg_backend_pid()
                  OR usesysid = (SELECT to_regrole(quote_ident(session_user))::oid)
                    AND application_name = (SELECT nullif(current_setting('application_name'), ''))
                  AS is_monitor
       ) AS whose,
       LATERAL (
         SELECT CASE WHEN pid = pg_backend_pid() THEN :is_direct::boolean
                     WHEN is_monitor THEN backend_type = 'client backend' AND wait_event_type IS DISTINCT FROM 'Lock'
                       AND coalesce(xact_start, now()) > now() - interval '250 ms'
                     ELSE coalesce(state, 'idle') = 'idle' AND xact_start IS NULL AND backend_xid IS NULL
                    AND backend_xmin IS NULL AND wait_event_type IS DISTINCT FROM 'Lock' END AS is_at_rest
       ) AS sort
  WHERE NOT is_at_rest
     OR pid = ANY (:busy_pids::int[] || :text_pids::int[])
     OR coalesce(CASE WHEN is_monitor THEN NULL ELSE state_change END, backend_start, 'infinity') >= :changed_since::timestamptz
)
