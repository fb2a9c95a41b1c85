SELECT table_name, auto_increment, @@global.auto_increment_increment AS step
FROM information_schema.tables
WHERE table_schema = :schema AND table_name IN (:tables);
