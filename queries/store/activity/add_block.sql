INSERT INTO blocks (target, unit, since, until, is_fresh, block) VALUES (?1, ?2, ?3, ?4, ?2 = 1, ?5);
