SELECT count(*) AS segments, coalesce(sum(size), 0) AS size_bytes
FROM pg_ls_waldir()
WHERE length(name) = 24 AND name !~ '[^0-9A-F]';
