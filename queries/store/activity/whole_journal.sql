SELECT target, block FROM journal ORDER BY target;
