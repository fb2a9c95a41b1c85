//! The safer way to write each thing.

pub const BATCHES: &str = "change rows in batches by key, committing each, apart from the DDL";
pub const COMMIT_FIRST: &str =
    "COMMIT before this statement, so that the earlier locks are free while it works";
pub const UNLOCK_FIRST: &str = "UNLOCK TABLES before this statement";
pub const LOCAL_OUTSIDE_TRANSACTION: &str = "SET LOCAL does nothing outside a transaction; if your tool wraps the file in one, give --single-transaction";

pub mod postgres {
    pub const INDEX: &str = "use CREATE INDEX CONCURRENTLY, outside a transaction";
    pub const LIFT_TIMEOUT: &str = "SET lock_timeout = 0 before it and RESET lock_timeout after: it stops no one while it waits for old transactions, and a time-out leaves the index INVALID";
    pub const PARTITIONED_INDEX: &str = "create the index ON ONLY the parent, build each partition's CONCURRENTLY, then ALTER INDEX ... ATTACH PARTITION";
    pub const DROP_INDEX: &str =
        "DROP INDEX CONCURRENTLY, outside a transaction, stops neither reads nor writes";
    pub const REINDEX: &str = "use REINDEX ... CONCURRENTLY, outside a transaction";
    pub const KEY: &str =
        "CREATE UNIQUE INDEX CONCURRENTLY first, then ADD CONSTRAINT ... USING INDEX";
    pub const NOT_VALID: &str = "add the constraint as NOT VALID, commit, then VALIDATE CONSTRAINT, which lets writes through";
    pub const NOT_NULL: &str = "add CHECK (column IS NOT NULL) NOT VALID, commit, VALIDATE it, and then SET NOT NULL, which trusts the check";
    pub const REQUIRED_COLUMN: &str = "give the column a constant DEFAULT; without one the statement fails if the table has a row";
    pub const FILLED_COLUMN: &str =
        "add a plain column without a default, then SET DEFAULT, and fill the old rows in batches";
    pub const TYPE: &str = "add a column of the new type, fill it in batches while a trigger keeps it current, then swap the names";
    pub const DEPENDENTS: &str = "drop the column's checks and indexes first, and add them back as NOT VALID and CONCURRENTLY";
    pub const REWRITE: &str =
        "rebuild the table online with pg_repack, or fill a new table and swap the names";
    pub const REFRESH: &str =
        "use REFRESH MATERIALIZED VIEW CONCURRENTLY, which needs a unique index on the view";
    pub const ATTACH: &str =
        "first give the table a validated CHECK that matches its bounds, and the parent's indexes";
    pub const DEFAULT_PARTITION: &str =
        "first give the default partition a validated CHECK that rules out the new bounds";
    pub const NEW_PARTITION: &str = "create the table on its own and ATTACH PARTITION, which lets the parent's reads and writes through";
    pub const DETACH: &str = "DETACH PARTITION ... CONCURRENTLY, outside a transaction, lets the parent's reads and writes through";
}

pub mod mysql {
    pub const ONLINE_TOOL: &str =
        "use an online schema-change tool, such as gh-ost or pt-online-schema-change";
    pub const FOREIGN_KEY: &str = "check for orphans, SET foreign_key_checks = 0, add the key with ALGORITHM=INPLACE, LOCK=NONE, and turn the checks on again";
    pub const AURORA_FOREIGN_KEY: &str = "use pt-online-schema-change; AWS advises against DDL with foreign_key_checks off on Aurora";
    pub const TYPE: &str = "add a column of the new type, fill it in batches and swap the names; or use gh-ost or pt-online-schema-change";
    pub const EXPRESSION_DEFAULT: &str = "add the column without a default, then ALTER COLUMN ... SET DEFAULT, and fill the old rows in batches";
    pub const STORED: &str = "make the column VIRTUAL, and index it if need be";
    pub const STRICT: &str =
        "add STRICT_TRANS_TABLES to sql_mode, so that the server can work in place";
    pub const PRIMARY_KEY: &str =
        "add the new primary key in the same statement that drops the old one";
    pub const NO_CLAUSE: &str =
        "write ALGORITHM=INPLACE, LOCK=NONE instead, or leave the choice to the server";
    pub const SPLIT: &str = "add or drop the columns in a statement of their own, which is instant";
    pub const VIRTUAL_ALONE: &str = "add or drop virtual columns in a statement of their own, and add them after the last column";
    pub const INDEX_LATER: &str = "add a VIRTUAL column in a statement of its own, then index that column, which is done online";
    pub const OPTION_ALONE: &str =
        "set the table option in a statement of its own, which rebuilds nothing";
    pub const AFTER_EXPRESSION: &str = "a virtual column cannot be added in place while the table has an index on an expression; use gh-ost or pt-online-schema-change";
    pub const PIN_INSTANT: &str =
        "add ALGORITHM=INSTANT, so that the server refuses rather than rebuild the table";
    pub const PIN_INPLACE: &str =
        "add ALGORITHM=INPLACE, LOCK=NONE, so that the server refuses rather than stop writes";
    pub const DROP_KEYS: &str = "drop the foreign keys first, one in each statement, while no transaction is open on their tables";
}
