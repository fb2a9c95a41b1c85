-- The bytes of each target's seconds, minutes, hours and texts, with about what a row and its index entry take.
SELECT sum(length(block) + 50) FROM blocks GROUP BY target, unit
UNION ALL
SELECT sum(coalesce(octet_length(text), 0) + 80) FROM statements GROUP BY target
ORDER BY 1;
