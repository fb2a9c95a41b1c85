-- Reads of InnoDB's data files, and the picoseconds that they took. No row while the instrument is off.
SELECT count_read, sum_timer_read
FROM performance_schema.file_summary_by_event_name
JOIN performance_schema.setup_instruments ON name = 'wait/io/file/innodb/innodb_data_file' AND enabled = 'YES'
WHERE event_name = 'wait/io/file/innodb/innodb_data_file';
