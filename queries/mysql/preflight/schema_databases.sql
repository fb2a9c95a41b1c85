-- The databases in which this login has some privilege.
SELECT schema_name AS name FROM information_schema.schemata;
