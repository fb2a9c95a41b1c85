SELECT block FROM blocks WHERE target = ?1 AND unit = ?2 AND since > ?3 AND since < ?4 AND NOT is_fresh;
