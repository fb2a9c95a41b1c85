-- Opens the batch of a user's query. The search path and the encoding stay the login's own.
BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY;
SET LOCAL statement_timeout = :statement_ms;
SET LOCAL lock_timeout = :lock_ms;
SET LOCAL idle_in_transaction_session_timeout = :statement_ms;
SET LOCAL max_parallel_workers_per_gather = 0;
SET LOCAL jit = off;
SAVEPOINT dbtriage;
