-- Limits and time-outs, as key and value.
SHOW CONFIG;
