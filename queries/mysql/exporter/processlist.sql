-- :list has a row for each session. Commands and states are spelt as words in lower case, joined by underscores.
SELECT replace(lower(command), ' ', '_') AS command,
       replace(replace(replace(replace(replace(replace(replace(replace(lower(coalesce(nullif(state, ''), 'unknown')),
         ';', ''), ',', ''), ':', ''), '.', ''), '(', ''), ')', ''), '-', '_'), ' ', '_') AS state,
       sum(threads) AS threads, sum(seconds) AS seconds
FROM (SELECT command, state, count(*) AS threads, sum(time) AS seconds
      FROM :list
      WHERE id <> connection_id()
      GROUP BY command, state) AS counted
GROUP BY 1, 2;
