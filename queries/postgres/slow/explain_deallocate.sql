DEALLOCATE dbtriage_plan;
