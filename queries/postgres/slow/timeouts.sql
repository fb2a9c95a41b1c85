-- The server's value of each time-out, unless a setting for our own role or database hides it, and then every such setting.
SELECT name, true AS is_server_wide, NULL::name AS rolname, NULL::name AS datname,
       CASE WHEN source IN ('default', 'configuration file', 'command line', 'global') THEN reset_val END AS value
FROM pg_settings
WHERE name IN ('idle_in_transaction_session_timeout', 'idle_session_timeout', 'transaction_timeout')
UNION ALL
SELECT split_part(entry, '=', 1), false, rolname, datname, split_part(entry, '=', 2)
FROM pg_db_role_setting
     CROSS JOIN unnest(setconfig) AS entry
     LEFT JOIN pg_roles ON pg_roles.oid = setrole
     LEFT JOIN pg_database ON pg_database.oid = setdatabase
WHERE entry LIKE '%timeout=%';
