-- Before MySQL 9.6, these leave no digest.
SHOW GLOBAL STATUS LIKE 'Com_stmt_execute';
