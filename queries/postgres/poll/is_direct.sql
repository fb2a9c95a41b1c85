-- We name our time zone as we log in. A pooler logs in without it, and sets it afterwards.
SELECT source = 'client' AS is_direct FROM pg_settings WHERE name = 'TimeZone';
