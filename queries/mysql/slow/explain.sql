-- The one format that every version has.
EXPLAIN FORMAT=TRADITIONAL :statement;
