UPDATE blocks SET is_fresh = 0 WHERE is_fresh AND target = ?1 AND since >= ?2 AND since < ?2 + 3600 RETURNING block;
