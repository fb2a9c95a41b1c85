-- octet_length does not read the text.
SELECT sum(octet_length(incidents.record) + octet_length(timelines.record)) AS bytes, target
FROM incidents JOIN timelines ON incident = id
GROUP BY target ORDER BY bytes DESC LIMIT 1;
