-- What connections from :first_id on call themselves. It cannot change, so each is asked once.
SELECT processlist_id AS id, attr_value AS program_name
FROM performance_schema.session_connect_attrs
WHERE attr_name = 'program_name' AND processlist_id >= :first_id;
