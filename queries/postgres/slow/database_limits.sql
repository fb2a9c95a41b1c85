SELECT datname, datconnlimit FROM pg_database WHERE datconnlimit >= 0;
