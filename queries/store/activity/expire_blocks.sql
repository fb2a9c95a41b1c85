DELETE FROM blocks WHERE unit = ?1 AND since <= ?2 AND NOT is_fresh;
