-- A condition for metadata_locks.sql: the locks of :threads that are of :some kind. MySQL 8 has an index for :owner.
:owner IN (:threads) AND :some
