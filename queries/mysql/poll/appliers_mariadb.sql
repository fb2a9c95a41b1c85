-- MariaDB does not say which connection a thread applies.
SELECT id, db, state FROM information_schema.processlist WHERE command IN ('Slave_SQL', 'Slave_worker');
