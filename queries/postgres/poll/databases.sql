-- Counters for each database; they are summed by the client, so that dropping one lowers no total.
SELECT d.*,
       current_setting('block_size') AS page_bytes,
       pg_size_bytes(current_setting('shared_buffers')) / current_setting('block_size')::int AS pool_pages
-- PostgreSQL 13 does not count sessions, so there the name resolves to this NULL.
FROM (SELECT NULL::bigint AS sessions) AS before_14,
     LATERAL (
       SELECT datid, datname, deadlocks, blks_read, blks_hit + blks_read AS blks_requested,
              xact_commit::numeric + xact_rollback AS transactions, sessions
       FROM pg_stat_database
     ) AS d;
