-- Only these three columns, which can be granted without the password hashes beside them.
SELECT user, host, max_user_connections, concat(user, '@', host) = current_user() AS is_ours,
       @@global.max_user_connections AS default_limit
FROM mysql.user
WHERE host <> ''
ORDER BY user, host
LIMIT 10000;
