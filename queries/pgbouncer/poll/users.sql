-- Newer versions give each user's own pool size and limit.
SHOW USERS;
