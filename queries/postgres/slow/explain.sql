-- PostgreSQL 16 and later plan a statement without values for its parameters.
EXPLAIN (GENERIC_PLAN, FORMAT JSON) :statement;
