-- Counters for each database.
SHOW STATS;
