-- Opens every batch. A batch is one implicit transaction, so these last exactly as long as it does,
-- also behind a transaction-mode pooler.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;
SET LOCAL statement_timeout = :statement_ms;
SET LOCAL lock_timeout = :lock_ms;
-- Statements of databases in other encodings would fail the conversion, so take the bytes as they are.
SET LOCAL client_encoding = 'SQL_ASCII';
SET LOCAL search_path = pg_catalog;
SET LOCAL extra_float_digits = 1;
SET LOCAL jit = off;
