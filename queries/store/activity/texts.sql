-- ?2 is a JSON list of the keys as they are shown.
SELECT coalesce(ranked_as, key) AS shown, min(text) FROM statements
WHERE target = ?1 AND text IS NOT NULL AND shown IN (SELECT value FROM json_each(?2))
GROUP BY shown;
