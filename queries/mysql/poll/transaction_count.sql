-- Unlike Com_commit, this includes statements that commit by themselves.
SELECT count_star AS transactions FROM performance_schema.events_transactions_summary_global_by_event_name;
