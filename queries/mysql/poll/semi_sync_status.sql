-- The newer plugin says source where the older one, and MariaDB, say master.
SHOW GLOBAL STATUS WHERE variable_name IN ('Rpl_semi_sync_source_clients', 'Rpl_semi_sync_master_clients');
