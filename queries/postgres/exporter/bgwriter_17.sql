-- Version 17 moved most of pg_stat_bgwriter to two other views.
SELECT buffers_clean, maxwritten_clean, buffers_alloc, writer.stats_reset,
       num_timed AS checkpoints_timed, num_requested AS checkpoints_req, buffers_written AS buffers_checkpoint,
       write_time AS checkpoint_write_time, sync_time AS checkpoint_sync_time,
       buffers_backend, buffers_backend_fsync
FROM pg_stat_bgwriter AS writer,
     pg_stat_checkpointer,
     (SELECT sum(coalesce(writes, 0) + coalesce(extends, 0)) AS buffers_backend, sum(fsyncs) AS buffers_backend_fsync
      FROM pg_stat_io
      WHERE object = 'relation' AND backend_type NOT IN ('checkpointer', 'background writer')) AS others;
