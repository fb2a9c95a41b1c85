-- Where no row is expected: describing the columns of sessions.sql is a tenth of the client's work in such a poll.
SELECT pid FROM changed_backends;
