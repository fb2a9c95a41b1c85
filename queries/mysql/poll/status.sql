-- Innodb_pages_read counts read-ahead, which Innodb_buffer_pool_reads leaves out on MySQL.
SHOW GLOBAL STATUS WHERE variable_name IN (
  'Uptime', 'Threads_connected', 'Connections', 'Com_commit', 'Com_rollback', 'Innodb_row_lock_current_waits',
  'Innodb_buffer_pool_read_requests', 'Innodb_pages_read',
  'Innodb_pages_created', 'Innodb_page_size',
  'Innodb_buffer_pool_pages_total', 'Innodb_buffer_pool_pages_free', 'Innodb_buffer_pool_pages_data',
  'Performance_schema_thread_instances_lost', 'Performance_schema_metadata_lock_lost'
);
