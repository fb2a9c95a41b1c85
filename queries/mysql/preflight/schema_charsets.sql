SELECT character_set_name AS name, default_collate_name AS default_collation, maxlen FROM information_schema.character_sets;
