-- The roles that may log in. pg_roles hides passwords, and anyone may read it.
SELECT rolname, rolconnlimit, rolsuper AS is_administrator, rolname = session_user AS is_ours
FROM pg_roles
WHERE rolcanlogin
ORDER BY rolname
LIMIT 10000;
