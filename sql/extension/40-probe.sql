-- Testing whether a filter holds a key, and the estimates that the planner needs for that.

CREATE FUNCTION bf_contains_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_support(internal) IS 'planner support for bf_contains';

CREATE FUNCTION bf_contained_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contained_support(internal) IS 'planner support for <@';

CREATE FUNCTION bf_contains_any_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_any_support(internal) IS 'planner support for bf_contains_any';

CREATE FUNCTION bf_contains_all_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_all_support(internal) IS 'planner support for bf_contains_all';

CREATE FUNCTION bf_contains_selectivity(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_selectivity(internal, oid, internal, integer)
    IS 'restriction selectivity of @>';

CREATE FUNCTION bf_contained_selectivity(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contained_selectivity(internal, oid, internal, integer)
    IS 'restriction selectivity of <@';

CREATE FUNCTION bf_join_selectivity(internal, oid, internal, smallint, internal) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_join_selectivity(internal, oid, internal, smallint, internal)
    IS 'join selectivity of @> and <@';

CREATE FUNCTION bf_contains(f bloomfilter, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2
    SUPPORT bf_contains_support;
COMMENT ON FUNCTION bf_contains(bloomfilter, anycompatible)
    IS 'false if the key was never added; true if it probably was';

CREATE FUNCTION bf_contained(key anycompatible, f bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2
    SUPPORT bf_contained_support;
COMMENT ON FUNCTION bf_contained(anycompatible, bloomfilter) IS 'the <@ operator';

CREATE OPERATOR @> (LEFTARG = bloomfilter, RIGHTARG = anycompatible, FUNCTION = bf_contains,
    COMMUTATOR = <@, RESTRICT = bf_contains_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @> (bloomfilter, anycompatible) IS 'probably contains';

CREATE OPERATOR <@ (LEFTARG = anycompatible, RIGHTARG = bloomfilter, FUNCTION = bf_contained,
    COMMUTATOR = @>, RESTRICT = bf_contained_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR <@ (anycompatible, bloomfilter) IS 'is probably in';

CREATE FUNCTION bf_contains_any(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20
    SUPPORT bf_contains_any_support;
COMMENT ON FUNCTION bf_contains_any(bloomfilter, anycompatiblearray)
    IS 'whether any key is probably present';

CREATE FUNCTION bf_contains_all(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20
    SUPPORT bf_contains_all_support;
COMMENT ON FUNCTION bf_contains_all(bloomfilter, anycompatiblearray)
    IS 'whether every key is probably present';

CREATE FUNCTION bf_contains_each(f bloomfilter, keys anycompatiblearray) RETURNS boolean[]
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_contains_each(bloomfilter, anycompatiblearray)
    IS 'bf_contains for each key, in order';
