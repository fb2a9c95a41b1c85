-- A condition for metadata_locks.sql: the locks on one object.
object_type = :type AND object_schema <=> :schema AND object_name <=> :name
