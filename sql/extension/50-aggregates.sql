-- Aggregates that build and combine filters. The size of a state is not known during planning, so
-- SSPACE gives a large one. That keeps the planner from hashing too many groups at once.

CREATE FUNCTION bf_agg_transition(internal, anycompatible, bigint, float8) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 2;
COMMENT ON FUNCTION bf_agg_transition(internal, anycompatible, bigint, float8)
    IS 'aggregate transition';

CREATE FUNCTION bf_agg_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_combine(internal, internal) IS 'aggregate combination';

CREATE FUNCTION bf_agg_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_serialize(internal) IS 'aggregate serialization';

CREATE FUNCTION bf_agg_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_agg_deserialize(bytea, internal) IS 'aggregate deserialization';

CREATE FUNCTION bf_agg_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_final(internal) IS 'aggregate result';

CREATE AGGREGATE bf_agg(key anycompatible, capacity bigint, error_rate float8) (
    SFUNC = bf_agg_transition, STYPE = internal, SSPACE = 131072, FINALFUNC = bf_agg_final,
    COMBINEFUNC = bf_agg_combine, SERIALFUNC = bf_agg_serialize, DESERIALFUNC = bf_agg_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_agg(anycompatible, bigint, float8)
    IS 'a fixed filter of the keys';

CREATE FUNCTION bf_agg_distinct_transition(internal, anycompatible) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 3;
COMMENT ON FUNCTION bf_agg_distinct_transition(internal, anycompatible) IS 'aggregate transition';

CREATE FUNCTION bf_agg_distinct_transition(internal, anycompatible, float8) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 3;
COMMENT ON FUNCTION bf_agg_distinct_transition(internal, anycompatible, float8)
    IS 'aggregate transition';

CREATE FUNCTION bf_agg_distinct_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_combine(internal, internal) IS 'aggregate combination';

CREATE FUNCTION bf_agg_distinct_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_serialize(internal) IS 'aggregate serialization';

CREATE FUNCTION bf_agg_distinct_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_agg_distinct_deserialize(bytea, internal) IS 'aggregate deserialization';

CREATE FUNCTION bf_agg_distinct_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_final(internal) IS 'aggregate result';

CREATE AGGREGATE bf_agg(key anycompatible) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_agg(anycompatible)
    IS 'a fixed filter sized to the distinct keys, at an error rate of 0.001';

CREATE AGGREGATE bf_agg(key anycompatible, error_rate float8) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_agg(anycompatible, float8)
    IS 'a fixed filter sized to the distinct keys';

CREATE FUNCTION bf_static_agg_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_static_agg_final(internal) IS 'aggregate result';

CREATE AGGREGATE bf_static_agg(key anycompatible) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_static_agg_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_static_agg(anycompatible)
    IS 'a filter of the keys that is smaller but cannot be changed, at an error rate of 0.001';

CREATE AGGREGATE bf_static_agg(key anycompatible, error_rate float8) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_static_agg_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_static_agg(anycompatible, float8)
    IS 'a filter of the keys that is smaller but cannot be changed';

CREATE FUNCTION bf_add_agg_transition(internal, bloomfilter, anycompatible) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 2;
COMMENT ON FUNCTION bf_add_agg_transition(internal, bloomfilter, anycompatible)
    IS 'aggregate transition';

CREATE FUNCTION bf_add_agg_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_add_agg_final(internal) IS 'aggregate result';

CREATE AGGREGATE bf_add_agg(f bloomfilter, key anycompatible) (
    SFUNC = bf_add_agg_transition, STYPE = internal, SSPACE = 131072,
    FINALFUNC = bf_add_agg_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_add_agg(bloomfilter, anycompatible)
    IS 'the filter with every key added';

CREATE FUNCTION bf_union_agg_final(bloomfilter) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_union_agg_final(bloomfilter) IS 'aggregate result';

-- The state is a bloomfilter, not internal, so that Citus can run these two on its workers.
CREATE AGGREGATE bf_union_agg(f bloomfilter) (
    SFUNC = bf_union, STYPE = bloomfilter, SSPACE = 131072, COMBINEFUNC = bf_union,
    FINALFUNC = bf_union_agg_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_union_agg(bloomfilter)
    IS 'a filter of the keys in any of the filters';

CREATE AGGREGATE bf_intersect_agg(f bloomfilter) (
    SFUNC = bf_intersect, STYPE = bloomfilter, SSPACE = 131072, COMBINEFUNC = bf_intersect,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_intersect_agg(bloomfilter)
    IS 'a filter of the keys in all of the filters';
