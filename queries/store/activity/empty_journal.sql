DELETE FROM journal;
