-- ?1 is a JSON list of [name, first second]. The first second moves only if the clock has stepped back.
INSERT INTO targets (name, first_second) SELECT value ->> 0, value ->> 1 FROM json_each(?1) WHERE true
ON CONFLICT DO UPDATE SET first_second = excluded.first_second WHERE excluded.first_second < first_second;
