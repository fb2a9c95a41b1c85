-- Accounts that cannot log in, which MySQL 8's roles are among. A login may lack this column's grant.
SELECT user, host FROM mysql.user WHERE account_locked = 'Y' LIMIT 10000;
