SELECT datname, lower(mode) AS mode, coalesce(locks, 0) AS count
FROM (SELECT oid AS database, datname FROM pg_database) AS d
CROSS JOIN unnest(ARRAY['AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'ShareUpdateExclusiveLock', 'ShareLock',
                        'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock', 'SIReadLock']) AS mode
LEFT JOIN (SELECT database, mode, count(*) AS locks FROM pg_locks GROUP BY 1, 2) AS held USING (database, mode);
