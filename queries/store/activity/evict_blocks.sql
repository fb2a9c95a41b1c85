-- Keeps the newest ?1 bytes of each target and unit.
DELETE FROM blocks WHERE id IN (
    SELECT id FROM (
        SELECT id, sum(bytes) OVER (PARTITION BY target, unit ORDER BY since DESC, id DESC) AS newer_bytes
        FROM (SELECT id, target, unit, since, length(block) + 50 AS bytes FROM blocks)
    ) WHERE newer_bytes > ?1
);
