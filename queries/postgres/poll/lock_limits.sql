-- Room for the rows that the read of the locks keeps, and its time limit, for the rest of the batch.
SELECT set_config('work_mem', '32MB', true), set_config('statement_timeout', ':statement_ms', true);
