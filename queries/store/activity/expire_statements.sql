DELETE FROM statements WHERE last_seen < ?1;
