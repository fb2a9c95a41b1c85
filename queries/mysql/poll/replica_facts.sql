SELECT @@server_id AS server_id, @@read_only AS is_read_only;
