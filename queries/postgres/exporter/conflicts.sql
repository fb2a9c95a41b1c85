-- All columns, since newer servers know more kinds of conflict.
SELECT * FROM pg_stat_database_conflicts;
