-- Holds the report of the latest deadlock, and says which writing transactions have a read view.
SHOW ENGINE INNODB STATUS;
