
-- Named filters

CREATE FUNCTION bf.add_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'bf_named_add_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.add_support(internal) IS 'refuses an add that a join would run too early';

ALTER FUNCTION bf.add(text, anycompatible) COST 150 SUPPORT bf.add_support;
ALTER FUNCTION bf.try_info(regclass) PARALLEL UNSAFE;
ALTER FUNCTION bf.try_options(regclass) PARALLEL UNSAFE;
