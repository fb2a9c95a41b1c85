-- For a poll that expects no row, to which the many columns of sessions.sql would be described in vain.
SELECT pid FROM changed_backends;
