DELETE FROM baselines WHERE rowid IN (SELECT rowid FROM baselines WHERE target = ?1 ORDER BY last_run LIMIT 500);
