SELECT block FROM journal WHERE target = ?1;
