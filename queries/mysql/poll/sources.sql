-- Whether this server is set up to replicate, running or not. A member of a group is no replica for that.
SELECT count(*) AS channels
FROM performance_schema.replication_connection_configuration
WHERE channel_name NOT LIKE 'group_replication%' AND host NOT IN ('', '<NULL>');
