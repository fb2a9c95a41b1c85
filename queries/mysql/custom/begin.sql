-- Before each of a user's queries, since a stored function can change these.
SET SESSION sql_mode = DEFAULT, time_zone = DEFAULT, autocommit = 1, sql_select_limit = :rows, wait_timeout = 86400,
    lock_wait_timeout = :lock_seconds, innodb_lock_wait_timeout = :lock_seconds
    /*!50708 , max_execution_time = :statement_ms */
    /*M!100101 , max_statement_time = :statement_ms / 1000 */;
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;
