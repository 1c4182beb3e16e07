\echo Use "CREATE EXTENSION bloomfilter" to load this file. \quit

-- The type bloomfilter, with its text and binary forms and its casts.

CREATE TYPE bloomfilter;

CREATE FUNCTION bf_in(cstring) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_in(cstring) IS 'text input';

CREATE FUNCTION bf_out(bloomfilter) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_out(bloomfilter) IS 'text output';

CREATE FUNCTION bf_recv(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_recv(internal) IS 'binary input';

CREATE FUNCTION bf_send(bloomfilter) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_send(bloomfilter) IS 'binary output, and the cast to bytea';

-- A type modifier looks like bloomfilter(100000, 0.001, text). The name of its key type is looked
-- up through search_path, so this function is only stable.
CREATE FUNCTION bf_modifier_in(cstring[]) RETURNS int
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_modifier_in(cstring[]) IS 'type modifier input';

CREATE FUNCTION bf_modifier_out(int) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_modifier_out(int) IS 'type modifier output';

CREATE FUNCTION bf_analyze(internal) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_analyze(internal) IS 'gathers statistics of a column of filters';

-- Values are stored without compression, so that a probe can read just the part that it needs.
-- A well-filled filter is random bits, which would not compress anyway.
CREATE TYPE bloomfilter (
    INPUT = bf_in, OUTPUT = bf_out, RECEIVE = bf_recv, SEND = bf_send,
    TYPMOD_IN = bf_modifier_in, TYPMOD_OUT = bf_modifier_out, ANALYZE = bf_analyze,
    STORAGE = external);
COMMENT ON TYPE bloomfilter IS 'a set of keys that may err by saying yes, but never by saying no';

CREATE FUNCTION bf_from_bytea(bytea) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_from_bytea(bytea) IS 'the cast from bytea';

CREATE CAST (bytea AS bloomfilter) WITH FUNCTION bf_from_bytea(bytea) AS ASSIGNMENT;
COMMENT ON CAST (bytea AS bloomfilter) IS 'reads and checks the byte format';

CREATE CAST (bloomfilter AS bytea) WITH FUNCTION bf_send(bloomfilter) AS ASSIGNMENT;
COMMENT ON CAST (bloomfilter AS bytea) IS 'writes the byte format';

CREATE FUNCTION bf_apply_modifier(bloomfilter, int) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
COMMENT ON FUNCTION bf_apply_modifier(bloomfilter, int) IS 'the cast to a declared bloomfilter';

CREATE CAST (bloomfilter AS bloomfilter) WITH FUNCTION bf_apply_modifier(bloomfilter, int)
    AS IMPLICIT;
COMMENT ON CAST (bloomfilter AS bloomfilter) IS 'enforces a type modifier';
