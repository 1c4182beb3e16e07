-- Making and describing filters

CREATE FUNCTION bf_create(capacity bigint, error_rate float8 DEFAULT 0.001) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create(bigint, float8) IS 'an empty filter of fixed size';

-- An empty filter that knows its key family. No argument has a default, so calls with fewer
-- arguments still mean the other bf_create. It is not STRICT, because key_type may be NULL.
CREATE FUNCTION bf_create(capacity bigint, error_rate float8, key_type regtype) RETURNS bloomfilter
    AS 'MODULE_PATHNAME', 'bf_create_with_key_type' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create(bigint, float8, regtype)
    IS 'an empty filter of fixed size, for keys of this type';

CREATE FUNCTION bf_create_scalable(
    capacity bigint DEFAULT 100, error_rate float8 DEFAULT 0.001, expansion int DEFAULT 2)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create_scalable(bigint, float8, int)
    IS 'an empty filter that grows and keeps its error rate';

CREATE FUNCTION bf_create_counting(capacity bigint, error_rate float8 DEFAULT 0.001)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create_counting(bigint, float8) IS 'an empty filter that allows removal';

CREATE FUNCTION bf_from_array(keys anycompatiblearray, error_rate float8 DEFAULT 0.001)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_from_array(anycompatiblearray, float8)
    IS 'a fixed filter that is sized to the distinct elements';

CREATE TYPE bf_filter_info AS (
    kind text, key_type text, capacity bigint, error_rate float8, layers int, bits bigint,
    hashes int, size_bytes bigint, cardinality bigint, fill float8, current_error_rate float8);
COMMENT ON TYPE bf_filter_info IS 'the parameters and state of a filter';

CREATE FUNCTION bf_info(f bloomfilter) RETURNS bf_filter_info
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_info(bloomfilter) IS 'the parameters and state of a filter';

CREATE FUNCTION bf_cardinality(f bloomfilter) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_cardinality(bloomfilter) IS 'the estimated number of distinct keys';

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

CREATE FUNCTION bf_estimate(capacity bigint, error_rate float8,
    OUT size_bytes numeric, OUT bits_per_key float8, OUT hashes int,
    OUT textbook_bits numeric, OUT textbook_hashes int)
    RETURNS record
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_estimate(bigint, float8) IS 'the size that a fixed filter would have';

CREATE FUNCTION bf_false_positive_rate(bits bigint, hashes int, keys bigint) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_false_positive_rate(bigint, int, bigint)
    IS 'the textbook rate, (1 - e^(-kn/m))^k';
