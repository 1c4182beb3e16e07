-- The index method bf_keys: a named filter that follows a table

CREATE FUNCTION bf.keys_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME', 'bf_keys_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.keys_handler(internal) IS 'the bf_keys index method';

CREATE ACCESS METHOD bf_keys TYPE INDEX HANDLER bf.keys_handler;
COMMENT ON ACCESS METHOD bf_keys IS 'a named Bloom filter of the keys in a table';

-- The class has no operators, and the grammar needs at least one item.
CREATE OPERATOR CLASS bf_keys_ops DEFAULT FOR TYPE anyelement USING bf_keys AS STORAGE anyelement;
COMMENT ON OPERATOR CLASS bf_keys_ops USING bf_keys IS 'any type that can be a key';
COMMENT ON OPERATOR FAMILY bf_keys_ops USING bf_keys IS 'any type that can be a key';
