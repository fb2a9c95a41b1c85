-- Idle backends whose last statement may have left state behind. LIKE, unlike ILIKE, survives another database's encoding.
SELECT pid, backend_start, query
FROM pg_stat_activity
WHERE state = 'idle'
  AND query LIKE ANY ('{SET%,set%,LISTEN%,listen%,CREATE%,create%,DECLARE%,declare%,PREPARE%,prepare%}')
LIMIT 1000;
