-- ?2 is a JSON list of [hour, sessions].
INSERT INTO peaks (hour, target, sessions)
SELECT value ->> 0, (SELECT id FROM targets WHERE name = ?1), value ->> 1 FROM json_each(?2) WHERE true
ON CONFLICT DO UPDATE SET sessions = max(sessions, excluded.sessions);
