-- A stored function may have called GET_LOCK.
DO RELEASE_ALL_LOCKS();
