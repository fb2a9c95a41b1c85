-- For the functions called :names, whether any is volatile, whether all are the server's own, and the source of those that can read tables.
SELECT proname, bool_or(provolatile = 'v') AS volatile,
       bool_and(pronamespace = 'pg_catalog'::regnamespace OR lanname = 'internal') AS built_in,
       json_agg(json_build_object(
           'schema', nspname, 'has_arguments', pronargs > 0,
           'source', CASE WHEN lanname IN ('sql', 'plpgsql') THEN nullif(prosrc, '') END))
         FILTER (WHERE provolatile <> 'i' AND nspname <> 'pg_catalog') AS definitions
FROM pg_proc
JOIN pg_namespace n ON n.oid = pronamespace
JOIN pg_language l ON l.oid = prolang
WHERE proname = ANY (ARRAY[:names]::name[])
GROUP BY proname;
