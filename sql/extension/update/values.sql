
-- Values

COMMENT ON FUNCTION bf_compact(bloomfilter)
    IS 'the same filter, shrunk if release 1.0 stored it';

CREATE FUNCTION bf_overlap(filters bloomfilter[]) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_overlap_array' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION bf_overlap(bloomfilter[])
    IS 'the estimated number of keys in all of two to eight filters';
