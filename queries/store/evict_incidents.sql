DELETE FROM incidents WHERE rowid IN (SELECT rowid FROM incidents WHERE target = ?1 ORDER BY is_open, ended LIMIT 20);
