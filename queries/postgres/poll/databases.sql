-- Counters for each database in :oids; they are summed by the client, so that dropping one lowers no total.
-- The view pg_stat_database would lock pg_database.
SELECT datid, pg_stat_get_db_deadlocks(datid) AS deadlocks,
       pg_stat_get_db_blocks_fetched(datid) - pg_stat_get_db_blocks_hit(datid) AS blks_read,
       pg_stat_get_db_blocks_fetched(datid) AS blks_requested,
       pg_stat_get_db_xact_commit(datid)::numeric + pg_stat_get_db_xact_rollback(datid) AS transactions,
       current_setting('block_size') AS page_bytes,
       pg_size_bytes(current_setting('shared_buffers')) / current_setting('block_size')::int AS pool_pages
FROM unnest(:oids::oid[]) AS datid;
