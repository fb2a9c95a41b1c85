-- DDL, and statements that failed as deadlock victims, that ended within :seconds or still run. Latest first.
SELECT thread_id, mysql_errno = 1213 AS is_victim, sql_text
FROM (
  SELECT thread_id, event_name, mysql_errno, timer_end, sql_text FROM performance_schema.events_statements_current WHERE end_event_id IS NULL
  UNION ALL
  SELECT thread_id, event_name, mysql_errno, timer_end, sql_text FROM performance_schema.events_statements_history
) AS statements
WHERE (mysql_errno = 1213 OR event_name IN (
         'statement/sql/alter_table', 'statement/sql/drop_table', 'statement/sql/rename_table', 'statement/sql/truncate',
         'statement/sql/create_table', 'statement/sql/create_index', 'statement/sql/drop_index', 'statement/sql/optimize',
         'statement/sql/create_trigger', 'statement/sql/drop_trigger', 'statement/sql/drop_db', 'statement/sql/lock_tables'))
  AND timer_end > (SELECT max(timer_end) FROM performance_schema.events_statements_current) - :seconds * 1e12
ORDER BY timer_end DESC
LIMIT 50;
