-- For the list of threads: our other targets' connections in :ids are sent only once a read of theirs lasts.
AND (processlist_id NOT IN (:ids) OR processlist_command <> 'Sleep' AND processlist_time > 1)
