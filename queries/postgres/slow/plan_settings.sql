-- The statement's own search path is not recorded, so this one is made of the schemas of its tables.
SELECT pg_catalog.set_config('search_path', :search_path, true), pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true),
       pg_catalog.set_config('standard_conforming_strings', 'on', true);
