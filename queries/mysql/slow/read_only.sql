-- Should a function get past the checks on the text, it cannot write.
SET SESSION TRANSACTION READ ONLY;
