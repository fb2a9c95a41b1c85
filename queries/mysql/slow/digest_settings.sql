-- Whether digests are being made. A switch that is off gives stale numbers, not an error.
SELECT @@performance_schema AS is_on, @@performance_schema_digests_size AS most_digests,
       (SELECT count(*) FROM performance_schema.setup_consumers
        WHERE name IN ('global_instrumentation', 'statements_digest') AND enabled = 'YES') = 2 AS is_consumed;
