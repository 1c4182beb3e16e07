-- Row estimates and parallel workers for bf.exists

CREATE FUNCTION bf.exists_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'bf_named_exists_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.exists_support(internal) IS 'planner support for bf.exists';

CREATE FUNCTION bf.parallel_exists(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_exists' LANGUAGE C VOLATILE STRICT PARALLEL SAFE COST 10
    SUPPORT bf.exists_support;
COMMENT ON FUNCTION bf.parallel_exists(text, anycompatible)
    IS 'what the planner makes of bf.exists on a filter that is not temporary';

ALTER FUNCTION bf.exists(text, anycompatible) SUPPORT bf.exists_support;

-- Where an administrator has taken bf.exists away from the public, its twin must not give it back.
DO $$
BEGIN
    IF NOT pg_catalog.has_function_privilege('public', 'bf.exists(text, anycompatible)', 'EXECUTE') THEN
        REVOKE EXECUTE ON FUNCTION bf.parallel_exists(text, anycompatible) FROM PUBLIC;
    END IF;
END
$$;
