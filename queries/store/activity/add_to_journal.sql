INSERT INTO journal (target, block) VALUES (?1, ?2);
