SELECT name, hour, sessions FROM peaks JOIN targets ON id = target ORDER BY hour;
