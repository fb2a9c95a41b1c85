SELECT sum(octet_length(record)) AS bytes, target FROM baselines GROUP BY target ORDER BY bytes DESC LIMIT 1;
