-- What is dropped along with the objects called :names, at any depth. It locks none of them.
-- An internal part, such as a view's rule, takes its owner along too.
WITH RECURSIVE edges AS (
  SELECT classid, objid, objsubid, refclassid, refobjid, refobjsubid FROM pg_depend WHERE objid >= 16384
  UNION ALL
  SELECT refclassid, refobjid, refobjsubid, classid, objid, objsubid FROM pg_depend WHERE objid >= 16384 AND deptype = 'i'
), reached AS (
  SELECT * FROM (
    SELECT tableoid AS class, oid AS id, relname AS name FROM pg_class
    UNION ALL SELECT tableoid, oid, proname FROM pg_proc
    UNION ALL SELECT tableoid, oid, typname FROM pg_type
    UNION ALL SELECT tableoid, oid, nspname FROM pg_namespace
    UNION ALL SELECT tableoid, oid, extname FROM pg_extension
  ) AS named WHERE name = ANY (ARRAY[:names]::name[])
  UNION
  SELECT classid, objid, NULL FROM edges JOIN reached ON refclassid = class AND refobjid = id
), found AS (
  SELECT row_number() OVER () AS edge, * FROM edges WHERE (refclassid, refobjid) IN (SELECT class, id FROM reached)
)
SELECT edge, is_dependent, address.type, concat(class, '.', id) AS id,
       to_json(coalesce(
         (SELECT ARRAY[nspname, typname]::text[] FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
          WHERE class = 'pg_type'::regclass AND t.oid = id),
         (SELECT ARRAY[object_names[1], relname, object_names[2]]::text[] FROM pg_index JOIN pg_class c ON c.oid = indrelid
          WHERE class = 'pg_class'::regclass AND indexrelid = id),
         object_names)) AS names
FROM found,
     LATERAL (VALUES (true, classid, objid, objsubid), (false, refclassid, refobjid, refobjsubid)) AS ends (is_dependent, class, id, part),
     pg_identify_object_as_address(class, id, part) AS address
ORDER BY edge, is_dependent;
