-- Prepared XA transactions. MySQL 8.0 and later ask for XA_RECOVER_ADMIN.
XA RECOVER /*!50705 CONVERT XID */ /*M!100303 FORMAT = 'SQL' */;
