SHOW GLOBAL VARIABLES WHERE variable_name IN ('rpl_semi_sync_source_timeout', 'rpl_semi_sync_master_timeout');
