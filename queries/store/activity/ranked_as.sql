SELECT key, ranked_as FROM statements WHERE target = ?1 AND ranked_as IS NOT NULL;
