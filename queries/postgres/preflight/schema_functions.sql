-- For the functions called :names, whether any is volatile, and whether all are the server's own.
SELECT proname, bool_or(provolatile = 'v') AS volatile,
       bool_and(pronamespace = 'pg_catalog'::regnamespace OR lanname = 'internal') AS built_in
FROM pg_proc
JOIN pg_language l ON l.oid = prolang
WHERE proname = ANY (ARRAY[:names]::name[])
GROUP BY proname;
