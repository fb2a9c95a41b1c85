-- MySQL 8 serves counters from a cache that is up to a day old, unless this is 0.
SET SESSION information_schema_stats_expiry = :seconds;
