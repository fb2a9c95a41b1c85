SELECT pg_size_bytes(current_setting('work_mem')) AS work_mem_bytes;
