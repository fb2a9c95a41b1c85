-- Each collation by its id. Those that MariaDB shares between character sets, such as uca1400_ai_ci, have their ids elsewhere.
SELECT id AS id, collation_name AS name, character_set_name AS charset FROM information_schema.collations WHERE id IS NOT NULL
/*M!101001 UNION SELECT id, full_collation_name, character_set_name FROM information_schema.collation_character_set_applicability */;
