-- A row if this database has a subscriber. A physical standby copies pages, and needs no key.
SELECT 1 AS found FROM pg_replication_slots WHERE database = current_database() LIMIT 1;
