-- The indexes of :tables, with every column that they use, the leading one first. pg_get_indexdef would wait for a lock.
SELECT indrelid AS oid, c.relname, indisprimary, indisunique, indisvalid,
       indexprs IS NOT NULL OR indpred IS NOT NULL AS computed,
       (SELECT json_agg(attname ORDER BY attnum <> indkey[0]) FROM pg_attribute
        WHERE attrelid = indrelid
          AND (attnum = ANY (indkey)
               OR attnum IN (SELECT refobjsubid FROM pg_depend
                             WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid))) AS columns
FROM pg_index
JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid IN (:tables);
