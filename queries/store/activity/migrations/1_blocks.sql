-- Times are seconds since 1970. src/activity/block.rs has the layout of a block.
CREATE TABLE targets (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    first_second INTEGER NOT NULL
) STRICT;

-- The last few minutes, not yet compressed. With no index, a whole fleet's save touches only the table's last pages.
CREATE TABLE journal (
    target INTEGER NOT NULL,
    block BLOB NOT NULL
) STRICT;

-- `unit` is 1, 60 or 3600 seconds. Several blocks may cover one span, and then add up.
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY,
    target INTEGER NOT NULL,
    unit INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    -- Seconds that no minute or hour holds yet.
    is_fresh INTEGER NOT NULL,
    block BLOB NOT NULL
) STRICT;

-- By time before target, so that a fleet's new entries lie side by side.
CREATE INDEX blocks_by_time ON blocks (unit, since, target);
CREATE INDEX fresh_blocks ON blocks (since, target) WHERE is_fresh;

-- Up to when a target's blocks of one unit have been deleted.
CREATE TABLE horizons (
    target INTEGER NOT NULL,
    unit INTEGER NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (target, unit)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER move_horizon AFTER DELETE ON blocks BEGIN
    INSERT INTO horizons VALUES (old.target, old.unit, old.until)
    ON CONFLICT DO UPDATE SET until = max(until, excluded.until);
END;

CREATE TABLE statements (
    target INTEGER NOT NULL,
    key TEXT NOT NULL,
    -- For a key that comes from the text, the id in the rankings, once that is known.
    ranked_as TEXT,
    last_seen INTEGER NOT NULL,
    -- Masked.
    text TEXT,
    PRIMARY KEY (target, key)
) STRICT;

-- Mean sessions at work in each hour's busiest minute.
CREATE TABLE peaks (
    hour INTEGER NOT NULL,
    target INTEGER NOT NULL,
    sessions REAL NOT NULL,
    PRIMARY KEY (hour, target)
) STRICT, WITHOUT ROWID;
