SELECT id, first_second,
       coalesce((SELECT until FROM horizons WHERE target = id AND unit = 1), 0),
       coalesce((SELECT until FROM horizons WHERE target = id AND unit = 60), 0),
       coalesce((SELECT until FROM horizons WHERE target = id AND unit = 3600), 0)
FROM targets WHERE name = ?1;
