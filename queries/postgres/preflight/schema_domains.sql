-- Every domain. A new column of one with a constraint or a volatile default rewrites its table.
SELECT typname, format_type(typbasetype, typtypmod) AS base_type,
       typnotnull OR EXISTS (SELECT FROM pg_constraint WHERE contypid = t.oid) AS constrained,
       EXISTS (SELECT FROM regexp_matches(typdefaultbin::text, '.funcid ([0-9]+)', 'g') AS call
                    JOIN pg_proc p ON p.oid = call[1]::oid WHERE provolatile = 'v') AS volatile_default
FROM pg_type t
WHERE typtype = 'd';
