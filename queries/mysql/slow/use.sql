-- Only on a connection that is closed afterwards.
USE :database;
