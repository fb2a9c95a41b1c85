DELETE FROM peaks WHERE hour < ?1;
