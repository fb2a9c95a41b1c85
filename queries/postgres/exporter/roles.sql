SELECT rolname, rolconnlimit AS connection_limit, count(*) OVER () AS rows_total
FROM pg_roles
ORDER BY rolconnlimit < 0, rolname
LIMIT :max_rows;
