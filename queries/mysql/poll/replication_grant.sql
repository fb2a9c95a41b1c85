-- A row once the account has the privilege, which only a new connection can use.
SELECT 1 AS found
FROM information_schema.user_privileges
WHERE privilege_type IN (:privilege) AND replace(grantee, '''', '') = current_user();
