-- Other databases that may have the extension. From any one, it shows the whole server.
SELECT datname
FROM pg_database
WHERE datallowconn AND NOT datistemplate AND datname <> current_database() AND has_database_privilege(oid, 'CONNECT')
  AND datname NOT IN (:providers_own)
ORDER BY oid
LIMIT 10;
