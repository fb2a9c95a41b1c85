SELECT name, id FROM targets;
