-- What the Performance Schema records. A part that is off gives empty tables, not errors.
SELECT name, enabled
FROM performance_schema.setup_instruments
WHERE name IN ('wait/lock/metadata/sql/mdl', 'transaction', 'error',
               'wait/io/table/sql/handler', 'wait/io/file/innodb/innodb_data_file')
UNION ALL
SELECT name, enabled
FROM performance_schema.setup_consumers;
