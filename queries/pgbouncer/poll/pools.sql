-- One pool for each database and user, with its queue.
SHOW POOLS;
