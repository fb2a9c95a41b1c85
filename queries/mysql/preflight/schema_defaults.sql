-- The settings that a new session starts with and that bear on DDL.
SHOW GLOBAL VARIABLES WHERE variable_name IN
  ('lock_wait_timeout', 'foreign_key_checks', 'sql_mode', 'old_alter_table', 'alter_algorithm', 'lower_case_table_names');
