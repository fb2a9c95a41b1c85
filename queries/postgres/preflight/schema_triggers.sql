-- The triggers of every table, apart from those behind foreign keys, and with no table the event triggers.
SELECT tgrelid AS oid, tgname AS name, tgtype, tgenabled <> 'D' AS enabled, tgdeferrable, proname
FROM pg_trigger
JOIN pg_proc p ON p.oid = tgfoid
WHERE NOT tgisinternal OR tgparentid <> 0 AND pronamespace <> 'pg_catalog'::regnamespace
UNION ALL
SELECT NULL, evtname, NULL, true, false, NULL FROM pg_event_trigger WHERE evtenabled IN ('O', 'A');
