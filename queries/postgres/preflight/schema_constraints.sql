-- Every foreign key, and the checks of :tables. pg_get_constraintdef would wait for a lock, so a check comes as its parse tree.
SELECT conrelid AS oid, conname, contype, confrelid AS parent, convalidated, confdeltype, confupdtype,
       EXISTS (SELECT FROM pg_index WHERE indrelid = conrelid AND indkey[0] = ANY (conkey) AND indisvalid) AS has_index,
       CASE WHEN contype = 'c' AND NOT (connoinherit AND conrelid IN (SELECT inhparent FROM pg_inherits)) THEN conbin::text END AS tree,
       (SELECT json_object_agg(attnum, attname) FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns,
       (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)) AS parent_columns
FROM pg_constraint
WHERE contype = 'f' OR conrelid IN (:tables) AND (contype = 'c' OR contype = 'n' AND NOT convalidated);
