DELETE FROM incidents WHERE ended < ?1 AND NOT is_open;
