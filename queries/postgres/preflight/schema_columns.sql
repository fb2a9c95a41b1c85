-- The columns of :tables. A collation is given only where it is not the type's own.
SELECT attrelid AS oid, attname, format_type(atttypid, atttypmod) AS data_type, collname, attgenerated,
       -- From PostgreSQL 18 on, NOT NULL can be NOT VALID.
       attnotnull AND NOT EXISTS (SELECT FROM pg_constraint
                                  WHERE conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated)
         AS not_null
FROM pg_attribute
JOIN pg_type t ON t.oid = atttypid
LEFT JOIN pg_collation l ON l.oid = attcollation AND attcollation <> t.typcollation
WHERE attrelid IN (:tables) AND attnum > 0 AND NOT attisdropped;
