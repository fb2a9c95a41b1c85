-- Earlier versions plan it once it is prepared. A generic plan does not look at the values.
PREPARE dbtriage_plan AS :statement;
