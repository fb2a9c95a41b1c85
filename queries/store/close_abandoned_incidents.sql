-- Open ones that no daemon has saved since ?1, or whose finding has a later incident.
-- Those in the JSON array ?2 are still watched.
UPDATE incidents
SET is_open = 0,
    record = json_set(record, '$.closed', record ->> 'last_seen', '$.outcome', 'lost_contact')
WHERE is_open
  AND +id NOT IN (SELECT value FROM json_each(?2))
  AND (+ended < ?1 OR id NOT IN (SELECT max(id) FROM incidents WHERE is_open GROUP BY finding));
