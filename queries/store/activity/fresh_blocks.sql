SELECT block FROM blocks INDEXED BY fresh_blocks
WHERE target = ?1 AND unit = ?2 AND since > ?3 AND since < ?4 AND is_fresh;
