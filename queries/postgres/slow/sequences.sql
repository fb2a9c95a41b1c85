-- The next :most sequences after the oid :after, each with the narrowest integer column that it feeds: as its owner, through
-- a default that does no arithmetic, or from either of those through foreign keys. Reading a sequence locks it until commit.
WITH RECURSIVE page AS MATERIALIZED (
  SELECT * FROM pg_sequence WHERE seqrelid > :after::oid ORDER BY seqrelid LIMIT :most
), fed (seqrelid, relid, attnum, is_foreign_key) AS (
  SELECT seqrelid, direct.*, false FROM page, LATERAL (
    SELECT refobjid, refobjsubid::int2 FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND refclassid = 'pg_class'::regclass AND refobjsubid > 0
    UNION ALL
    SELECT adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
    WHERE refclassid = 'pg_class'::regclass AND refobjid = seqrelid AND classid = 'pg_attrdef'::regclass
      AND adbin::text NOT LIKE '%OPEXPR%'
  ) AS direct
  UNION
  SELECT seqrelid, conrelid, conkey[array_position(confkey, attnum)], true
  FROM fed JOIN pg_constraint ON contype = 'f' AND confrelid = relid AND attnum = ANY (confkey)
), narrowest AS MATERIALIZED (
  SELECT DISTINCT ON (seqrelid) seqrelid, relid, attname, attlen
  FROM fed, LATERAL (
    SELECT attname, attlen FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = relid AND attnum = fed.attnum AND coalesce(nullif(typbasetype, 0), t.oid) IN (20, 21, 23)
    LIMIT 1
  ) AS a
  ORDER BY seqrelid, attlen, is_foreign_key, relid
)
SELECT seqrelid, seqincrement, seqmin, seqmax, seqcycle, attlen, nspname, s.relname, pg_get_userbyid(s.relowner) AS owner,
       (SELECT concat_ws('.', nspname, relname, attname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = relid) AS column_name,
       is_kept AND NOT may_read AS is_forbidden,
       CASE WHEN is_kept AND may_read THEN pg_sequence_last_value(seqrelid) END AS last_value
FROM page
LEFT JOIN narrowest USING (seqrelid)
JOIN pg_class s ON s.oid = seqrelid
JOIN pg_namespace n ON n.oid = s.relnamespace,
LATERAL (SELECT s.relpersistence = 'p' OR s.relpersistence = 'u' AND NOT pg_is_in_recovery() AS is_kept,
                has_sequence_privilege(seqrelid, 'SELECT, USAGE') AS may_read) AS access
ORDER BY seqrelid;
