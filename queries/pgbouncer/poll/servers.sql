-- remote_pid is the backend's pid, and link is the ptr of the client that it serves.
SHOW SERVERS;
