-- Testing whether a filter holds a key, and the estimates that the planner needs for that.

CREATE FUNCTION bf_contains_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_support(internal) IS 'planner support for bf_contains';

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
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 2;
COMMENT ON FUNCTION bf_contained(anycompatible, bloomfilter) IS 'the <@ operator';

CREATE OPERATOR @> (LEFTARG = bloomfilter, RIGHTARG = anycompatible, FUNCTION = bf_contains,
    COMMUTATOR = <@, RESTRICT = bf_contains_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @> (bloomfilter, anycompatible) IS 'probably contains';

CREATE OPERATOR <@ (LEFTARG = anycompatible, RIGHTARG = bloomfilter, FUNCTION = bf_contained,
    COMMUTATOR = @>, RESTRICT = bf_contained_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR <@ (anycompatible, bloomfilter) IS 'is probably in';

CREATE FUNCTION bf_contains_any(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_contains_any(bloomfilter, anycompatiblearray)
    IS 'whether any key is probably present';

CREATE FUNCTION bf_contains_all(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_contains_all(bloomfilter, anycompatiblearray)
    IS 'whether every key is probably present';

CREATE FUNCTION bf_contains_each(f bloomfilter, keys anycompatiblearray) RETURNS boolean[]
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_contains_each(bloomfilter, anycompatiblearray)
    IS 'bf_contains for each key, in order';

-- A filter from an array, and estimates of the keys that filters share

CREATE FUNCTION bf_from_array(keys anycompatiblearray, error_rate float8 DEFAULT 0.001)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_from_array(anycompatiblearray, float8)
    IS 'a fixed filter that is sized to the distinct elements';

CREATE FUNCTION bf_overlap(a bloomfilter, b bloomfilter) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_overlap(bloomfilter, bloomfilter) IS 'the estimated number of keys in both';

CREATE FUNCTION bf_overlap(filters bloomfilter[]) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_overlap_array' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION bf_overlap(bloomfilter[])
    IS 'the estimated number of keys in all of two to eight filters';

CREATE FUNCTION bf_similarity(a bloomfilter, b bloomfilter) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_similarity(bloomfilter, bloomfilter) IS 'the estimated Jaccard index';
