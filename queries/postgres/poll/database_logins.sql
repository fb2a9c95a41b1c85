-- The logins to each database in :oids. PostgreSQL 14 and later.
SELECT datid, pg_stat_get_db_sessions(datid) AS sessions
FROM unnest(:oids::oid[]) AS datid;
