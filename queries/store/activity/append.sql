-- ?1 is a JSON list of [name, first second, place, bytes], of which the last two find the target's block in ?2.
-- The first second moves only if the clock has stepped back.
INSERT INTO targets (name, first_second) SELECT value ->> 0, value ->> 1 FROM json_each(?1) WHERE true
ON CONFLICT DO UPDATE SET first_second = excluded.first_second WHERE excluded.first_second < first_second;
INSERT INTO journal (target, block)
SELECT targets.id, substr(?2, value ->> 2, value ->> 3) FROM json_each(?1) CROSS JOIN targets ON name = value ->> 0;
