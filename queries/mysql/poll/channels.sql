-- :replicas is REPLICA, SLAVE before MySQL 8.0.22, or ALL SLAVES on MariaDB.
SHOW :replicas STATUS;
