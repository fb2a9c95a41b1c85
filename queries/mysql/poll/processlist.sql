-- Sessions on MariaDB, and on MySQL without the Performance Schema. Shows other users' only with PROCESS.
SELECT id, user, host, db, command, state, time /*M!100000 * 0 + time_ms / 1000 */ AS seconds, left(info, 4096) AS info
       /*M!100000 , IF(max_stage > 0, progress, NULL) AS progress_percent, tid */
FROM information_schema.processlist;
