-- The triggers called :names, which show only with the TRIGGER privilege; and a row of NULLs if this login has that.
SELECT trigger_schema AS db, trigger_name AS name, event_object_table AS table_name
FROM information_schema.triggers WHERE trigger_name IN (:names)
UNION ALL SELECT NULL, NULL, NULL FROM information_schema.user_privileges WHERE privilege_type = 'TRIGGER'
UNION ALL SELECT NULL, NULL, NULL FROM information_schema.schema_privileges WHERE privilege_type = 'TRIGGER';
