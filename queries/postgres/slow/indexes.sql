-- Every index of the :most tables that have the most pages in indexes which could be dropped. Sizes come from relpages and
-- definitions from pg_index, since pg_relation_size and pg_get_indexdef wait for locks. Users' oids begin at 16384.
WITH largest AS (
  SELECT indrelid
  FROM pg_index JOIN pg_class ON oid = indexrelid
  WHERE indexrelid >= 16384 AND NOT indisunique AND relkind = 'i' AND relpersistence <> 't' AND NOT relispartition
  GROUP BY indrelid
  ORDER BY sum(relpages) DESC, indrelid
  LIMIT :most
)
SELECT nspname, t.relname AS table_name, i.relname AS index_name, indexrelid,
       i.relpages * current_setting('block_size')::int8 AS size_bytes,
       pg_stat_get_numscans(indexrelid) > 0 AS is_read,
       pg_stat_get_numscans(t.oid) + pg_stat_get_tuples_inserted(t.oid) + pg_stat_get_tuples_updated(t.oid)
         + pg_stat_get_tuples_deleted(t.oid) + pg_stat_get_numscans(indexrelid) > 0 AS is_in_use,
       indisunique OR indisexclusion OR indisreplident OR indisclustered OR i.relispartition OR NOT indisvalid
         OR indkey[0] IN (SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = t.oid AND contype = 'f') AS is_protected,
       -- Access method 403 is the B-tree.
       i.relam = 403 AND indisvalid AND indpred IS NULL AND indexprs IS NULL AS is_plain,
       indkey, indclass, indcollation, indoption,
       (SELECT json_agg(coalesce((SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND attnum = number), 'an expression') ORDER BY place)
        FROM unnest(indkey::int2[]) WITH ORDINALITY AS parts (number, place)) AS columns,
       -- Counters outlive a clean restart but not a crash, and nothing says which the last one was.
       (SELECT extract(epoch FROM now() - greatest(pg_postmaster_start_time(), pg_stat_get_db_stat_reset_time(oid)))
        FROM pg_database WHERE datname = current_database()) AS counted_seconds
FROM largest
JOIN pg_index USING (indrelid)
JOIN pg_class t ON t.oid = indrelid
JOIN pg_class i ON i.oid = indexrelid
JOIN pg_namespace ON pg_namespace.oid = t.relnamespace;
