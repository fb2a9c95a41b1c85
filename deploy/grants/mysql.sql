-- dbtriage's login on MySQL 5.7 and later, Aurora MySQL and MariaDB. Choose a password, narrow '%' to the hosts
-- that run dbtriage, then run this once on the primary as an administrator. It gives no access to any table's rows.

-- dbtriage holds two connections, or three with custom_queries; as many again are for a restart's overlap or `dbtriage check`.
CREATE USER 'dbtriage'@'%' IDENTIFIED BY 'CHANGE_ME' WITH MAX_USER_CONNECTIONS 6;

-- PROCESS shows other users' sessions and InnoDB's state. XA_RECOVER_ADMIN names prepared transactions;
-- only MySQL 8 and later need it, and only they read the versioned comment.
GRANT PROCESS /*!80000 , XA_RECOVER_ADMIN */ ON *.* TO 'dbtriage'@'%';

-- The state of replication. Each server reads only its own versioned comment. On MariaDB this also allows
-- SHOW RELAYLOG EVENTS, which shows replicated statements as PROCESS shows running ones.
GRANT USAGE /*!50700 , REPLICATION CLIENT */ /*M!100509 , SLAVE MONITOR */ ON *.* TO 'dbtriage'@'%';

-- Locks, statements and connection attributes.
GRANT SELECT ON performance_schema.* TO 'dbtriage'@'%';

-- For unused_index, ids_running_out and `dbtriage preflight`. information_schema shows a table's columns and
-- indexes to whoever has any privilege on it, and REFERENCES is one that can neither read nor change rows.
GRANT REFERENCES ON *.* TO 'dbtriage'@'%';
GRANT SELECT ON mysql.innodb_index_stats TO 'dbtriage'@'%';

-- Optional: each account's connection limit, and on MySQL whether it can log in. These columns hold no password hash.
GRANT SELECT (user, host, max_user_connections /*!50706 , account_locked */) ON mysql.user TO 'dbtriage'@'%';
