EXPLAIN (FORMAT JSON) EXECUTE dbtriage_plan :nulls;
