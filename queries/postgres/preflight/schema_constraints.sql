-- Every foreign key, and the checks of :tables. pg_get_constraintdef would wait for a lock, so a check
-- that reads "column IS NOT NULL" is recognised by its parse tree.
SELECT conrelid AS oid, conname, contype, confrelid AS parent, convalidated,
       contype = 'n' OR conbin::text ~ '^[{]NULLTEST .arg [{]VAR [^{}]*[}] .nulltesttype 1 ' AS proves_not_null,
       (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns,
       (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)) AS parent_columns
FROM pg_constraint
WHERE contype = 'f' OR conrelid IN (:tables) AND (contype = 'c' OR contype = 'n' AND NOT convalidated);
