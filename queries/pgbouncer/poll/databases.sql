-- Where each database leads, and its pool size. One that a wildcard admits is listed once a client has asked for it.
SHOW DATABASES;
