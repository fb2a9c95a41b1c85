-- Run once for each connection, so that no global setting changes our results or lets a read wait long.
-- MariaDB skips the comments for MySQL 5.7 and later, and MySQL skips those that begin with M.
SET SESSION sql_mode = '', autocommit = 1, sql_big_selects = 1, sql_select_limit = 18446744073709551615,
    lock_wait_timeout = :lock_seconds, innodb_lock_wait_timeout = :lock_seconds, wait_timeout = :idle_seconds
    /*!50708 , max_execution_time = :statement_ms */
    /*M!100101 , max_statement_time = :statement_ms / 1000 */;
