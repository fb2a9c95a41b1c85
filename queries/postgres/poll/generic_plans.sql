-- Joins the guards once queries are prepared. Left to choose, the server plans the list of sessions anew for each
-- poll, which costs it more than running it.
SET LOCAL plan_cache_mode = force_generic_plan;
