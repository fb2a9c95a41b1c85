-- ?2 is a JSON list of [key, text, second]. The shortest text is the likeliest to be this statement alone.
INSERT INTO statements (target, key, text, last_seen)
SELECT (SELECT id FROM targets WHERE name = ?1), value ->> 0, value ->> 1, value ->> 2 FROM json_each(?2) WHERE true
ON CONFLICT DO UPDATE SET text = iif(length(text) <= length(excluded.text), text, excluded.text),
                          last_seen = max(last_seen, excluded.last_seen);
