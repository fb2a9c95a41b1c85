-- Keeps the ?1 bytes of each target's texts that were seen last.
DELETE FROM statements WHERE rowid IN (
    SELECT id FROM (
        SELECT id, sum(bytes) OVER (PARTITION BY target ORDER BY last_seen DESC, id) AS newer_bytes
        FROM (SELECT rowid AS id, target, last_seen, coalesce(octet_length(text), 0) + 80 AS bytes FROM statements)
    ) WHERE newer_bytes > ?1
);
