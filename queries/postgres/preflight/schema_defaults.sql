-- The settings that a new session of :role (or NULL) would start with in this database.
-- Our own role's lock_timeout says nothing about the migration's, and it hides the server's.
WITH overrides AS (
  SELECT split_part(item, '=', 1) AS name, substr(item, strpos(item, '=') + 1) AS value, setdatabase, setrole
  FROM pg_db_role_setting, unnest(setconfig) AS item
  WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
)
SELECT s.name,
       coalesce(
         (SELECT value FROM overrides o
          WHERE o.name = s.name AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = :role))
          ORDER BY setrole = 0, setdatabase = 0 LIMIT 1),
         CASE WHEN (s.name = 'lock_timeout' OR :role IS NOT NULL)
               AND EXISTS (SELECT FROM overrides o
                           WHERE o.name = s.name AND setrole = (SELECT oid FROM pg_roles WHERE rolname = session_user))
              THEN boot_val ELSE reset_val END) AS value
FROM pg_settings s
WHERE s.name IN ('lock_timeout', 'search_path')
UNION ALL SELECT 'database', current_database()
UNION ALL SELECT 'role', rolname FROM pg_roles WHERE rolname = coalesce(:role, session_user)
UNION ALL SELECT 'has_own_schema', 't' FROM pg_namespace WHERE nspname = coalesce(:role, session_user);
