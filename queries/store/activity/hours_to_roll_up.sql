SELECT DISTINCT since - since % 3600 AS hour, target FROM blocks WHERE is_fresh AND hour IS NOT ?1;
