-- Whether a count of 0 can be believed, and since when.
SHOW GLOBAL STATUS WHERE variable_name IN (
  'Uptime', 'Performance_schema_table_instances_lost', 'Performance_schema_table_handles_lost', 'Performance_schema_index_stat_lost'
);
