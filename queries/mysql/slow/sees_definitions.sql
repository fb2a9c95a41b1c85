-- A row if we hold, on every table, a privilege that makes information_schema show it.
SELECT 1 AS found
FROM information_schema.user_privileges
WHERE privilege_type IN ('REFERENCES', 'SELECT') AND replace(grantee, '''', '') = current_user();
