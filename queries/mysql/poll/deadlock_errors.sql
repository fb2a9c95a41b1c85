-- 1213 is every kind of deadlock; 3058 is what a GET_LOCK deadlock becomes. MySQL 8.0 and later.
SELECT error_number, sum_error_raised + sum_error_handled AS total
FROM performance_schema.events_errors_summary_global_by_error
WHERE error_number IN (1213, 3058);
