-- ?2 is a JSON list of [key, id]. A key that nothing was counted under has no row, and needs none.
UPDATE statements SET ranked_as = learnt.value ->> 1
FROM json_each(?2) AS learnt
WHERE statements.target = (SELECT id FROM targets WHERE name = ?1) AND statements.key = learnt.value ->> 0;
