-- A state that no session of a database is in has one row, of zeros.
SELECT d.datname, state, usename, application_name, backend_type, wait_event_type, wait_event,
       count(pid) AS count,
       coalesce(greatest(date_part('epoch', now() - min(xact_start)), 0), 0) AS max_tx_duration,
       count(*) OVER () AS rows_total
FROM pg_database AS d
CROSS JOIN unnest(ARRAY['active', 'idle', 'idle in transaction', 'idle in transaction (aborted)',
                        'fastpath function call', 'disabled']) AS state
LEFT JOIN pg_stat_activity USING (datname, state)
GROUP BY 1, 2, 3, 4, 5, 6, 7
ORDER BY count(pid) DESC
LIMIT :max_rows;
