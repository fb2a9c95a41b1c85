-- Only MariaDB has idle_transaction_timeout.
SELECT @@global.wait_timeout AS wait_timeout, @@global.interactive_timeout AS interactive_timeout
       /*M!100300 , @@global.idle_transaction_timeout AS idle_transaction_timeout */;
