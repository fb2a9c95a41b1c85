SELECT * FROM information_schema.innodb_cmp;
