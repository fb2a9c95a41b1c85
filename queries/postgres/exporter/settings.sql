-- Every number and switch, in seconds and bytes. -1 means "off" in any unit. What our guards set is not the server's.
SELECT name || CASE WHEN unit IS NULL THEN '' WHEN unit LIKE '%B' THEN '_bytes' ELSE '_seconds' END AS name,
       CASE WHEN unit IS NULL OR value = '-1' THEN value
            WHEN unit = 'B' THEN value
            WHEN unit ~ '^[0-9]' THEN (value::numeric * pg_size_bytes(unit))::text
            WHEN unit LIKE '%B' THEN (value::numeric * pg_size_bytes('1' || unit))::text
            ELSE (value::numeric * date_part('epoch', ('1 ' || unit)::interval)::numeric)::text END AS value
FROM (SELECT name, unit,
             CASE WHEN name = 'transaction_read_only' AND NOT pg_is_in_recovery()
                    THEN current_setting('default_transaction_read_only')
                  WHEN source = 'session' AND name <> 'transaction_read_only' THEN reset_val
                  ELSE setting END AS value
      FROM pg_settings
      WHERE vartype IN ('bool', 'integer', 'real')) AS setting;
