-- The server stops at the cap, and sends a row that is too large as NULLs. With no rows it still sends one, whose
-- size is NULL, to tell the columns.
SELECT kept.*, dbtriage_row_bytes
FROM (SELECT) AS always
LEFT JOIN (SELECT * FROM (:statement) AS given LIMIT :rows) AS dbtriage_row ON true
CROSS JOIN LATERAL pg_catalog.octet_length(dbtriage_row::text) AS dbtriage_row_bytes
LEFT JOIN LATERAL (SELECT dbtriage_row.* WHERE dbtriage_row_bytes <= :row_bytes) AS kept ON true;
