INSERT INTO incidents (id, target, kind, finding, opened, ended, is_open, record)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT DO UPDATE
SET finding = excluded.finding, ended = excluded.ended, is_open = excluded.is_open, record = excluded.record;
