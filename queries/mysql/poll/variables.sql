-- SHOW, since selecting a variable that only Aurora has is an error elsewhere. It costs more than a whole poll,
-- so it asks only for what cannot change while the server runs.
SHOW GLOBAL VARIABLES WHERE variable_name IN ('aurora_version', 'basedir', 'performance_schema');
