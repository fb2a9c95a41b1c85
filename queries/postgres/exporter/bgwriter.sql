-- Before version 17.
SELECT * FROM pg_stat_bgwriter;
