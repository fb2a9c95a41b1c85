-- The names of all databases, and of the roles that are in use or in :roles.
SELECT true AS is_database, oid, datname AS name FROM pg_database
UNION ALL
SELECT false, oid, pg_get_userbyid(oid)
FROM (SELECT pg_stat_get_backend_userid(id) FROM pg_stat_get_backend_idset() AS id
      UNION SELECT ownerid FROM pg_prepared_xact()
      UNION SELECT unnest(:roles::oid[])) AS roles (oid)
WHERE oid <> 0;
