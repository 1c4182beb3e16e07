-- bf_static_agg, and the functions that let it and the self-sizing bf_agg run in parallel.

CREATE FUNCTION bf_agg_distinct_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_combine(internal, internal) IS 'aggregate combination';

CREATE FUNCTION bf_agg_distinct_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_serialize(internal) IS 'aggregate serialization';

CREATE FUNCTION bf_agg_distinct_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_agg_distinct_deserialize(bytea, internal) IS 'aggregate deserialization';

CREATE FUNCTION bf_static_agg_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_static_agg_final(internal) IS 'aggregate result';

-- Replacing an aggregate keeps its OID, and with it the views and privileges that refer to it.
CREATE OR REPLACE AGGREGATE bf_agg(key anycompatible) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);

CREATE OR REPLACE AGGREGATE bf_agg(key anycompatible, error_rate float8) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);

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
