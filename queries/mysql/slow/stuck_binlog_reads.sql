SELECT id FROM information_schema.processlist
WHERE info LIKE 'SHOW BINARY LOG STATUS%' OR info LIKE 'SHOW MASTER STATUS%';
