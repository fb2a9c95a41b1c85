-- dbtriage's login on PostgreSQL 13 and later. Choose a password, then run this once on the primary as a superuser.

-- dbtriage holds two connections, or three with custom_queries; as many again are for a restart's overlap or `dbtriage check`.
CREATE ROLE dbtriage LOGIN PASSWORD 'CHANGE_ME' CONNECTION LIMIT 6;

-- Other users' sessions, statistics and settings. It gives no access to any table's rows.
GRANT pg_monitor TO dbtriage;

-- Only for ids_running_out: the last value of each sequence, with no right to advance it. This block reaches one database,
-- so run it in each that has sequences. Later sequences are covered if you or one of today's owners create them.
DO $$
DECLARE
  owned record;
BEGIN
  ALTER DEFAULT PRIVILEGES GRANT SELECT ON SEQUENCES TO dbtriage;
  FOR owned IN SELECT DISTINCT schemaname, sequenceowner FROM pg_sequences WHERE schemaname !~ '^pg_temp_' LOOP
    EXECUTE format('GRANT SELECT ON ALL SEQUENCES IN SCHEMA %I TO dbtriage', owned.schemaname);
    EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %I GRANT SELECT ON SEQUENCES TO dbtriage', owned.sequenceowner);
  END LOOP;
END $$;
