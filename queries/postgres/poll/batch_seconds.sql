-- How long the batch has run so far, without its way here and back.
SELECT date_part('epoch', clock_timestamp() - transaction_timestamp()) AS seconds;
