-- Who is there. Within one transaction this and pg_stat_get_activity see the same snapshot.
SELECT now() AS read_at, date_part('epoch', now()) AS read_at_seconds,
       array_to_string(array(SELECT pg_stat_get_backend_pid(id) FROM pg_stat_get_backend_idset() AS id), ' ') AS pids;
