-- Adding keys, removing them and combining filters. These functions are not STRICT, because
-- SET f = bf_add(f, key) would then erase the filter when the key is NULL.

CREATE FUNCTION bf_in_place_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_in_place_support(internal) IS 'lets PL/pgSQL change a filter in place';

CREATE FUNCTION bf_add(f bloomfilter, key anycompatible) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50
    SUPPORT bf_in_place_support;
COMMENT ON FUNCTION bf_add(bloomfilter, anycompatible) IS 'the filter with the key added';

CREATE OPERATOR || (LEFTARG = bloomfilter, RIGHTARG = anycompatible, FUNCTION = bf_add);
COMMENT ON OPERATOR || (bloomfilter, anycompatible) IS 'add a key';

-- With a text key, f || key is ambiguous, because the server's anynonarray || text matches equally
-- well. An operator on (bloomfilter, text) would settle that, but it would also accept citext by
-- its implicit cast, and then miss keys that differ only in case. So the operator takes bf_text, a
-- type that only text is cast to. Implicit casts are never chained, so citext cannot reach it.
CREATE TYPE bf_text;

CREATE FUNCTION bf_text_in(cstring) RETURNS bf_text
    AS 'textin' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_text_in(cstring) IS 'text input';

CREATE FUNCTION bf_text_out(bf_text) RETURNS cstring
    AS 'textout' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_text_out(bf_text) IS 'text output';

CREATE FUNCTION bf_text_recv(internal) RETURNS bf_text
    AS 'textrecv' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_text_recv(internal) IS 'binary input';

CREATE FUNCTION bf_text_send(bf_text) RETURNS bytea
    AS 'textsend' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_text_send(bf_text) IS 'binary output';

CREATE TYPE bf_text (
    INPUT = bf_text_in, OUTPUT = bf_text_out, RECEIVE = bf_text_recv, SEND = bf_text_send,
    LIKE = pg_catalog.text, CATEGORY = 'S', PREFERRED = true, COLLATABLE = true);
COMMENT ON TYPE bf_text IS 'text as the key in f || key; not for other use';

CREATE CAST (text AS bf_text) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (text AS bf_text) IS 'makes f || key unambiguous for a text key';

CREATE FUNCTION bf_add_text(bloomfilter, bf_text) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50
    SUPPORT bf_in_place_support;
COMMENT ON FUNCTION bf_add_text(bloomfilter, bf_text) IS 'the || operator for text';

CREATE OPERATOR || (LEFTARG = bloomfilter, RIGHTARG = bf_text, FUNCTION = bf_add_text);
COMMENT ON OPERATOR || (bloomfilter, bf_text) IS 'add a text key';

CREATE FUNCTION bf_add_all(f bloomfilter, keys anycompatiblearray) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_add_all(bloomfilter, anycompatiblearray)
    IS 'the filter with every key added';

CREATE FUNCTION bf_remove(f bloomfilter, key anycompatible) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50
    SUPPORT bf_in_place_support;
COMMENT ON FUNCTION bf_remove(bloomfilter, anycompatible)
    IS 'the counting filter with the key removed once';

CREATE OPERATOR - (LEFTARG = bloomfilter, RIGHTARG = anycompatible, FUNCTION = bf_remove);
COMMENT ON OPERATOR - (bloomfilter, anycompatible) IS 'remove a key';

CREATE FUNCTION bf_flatten(f bloomfilter) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_flatten(bloomfilter)
    IS 'a counting filter as a fixed one with the same answers';

CREATE FUNCTION bf_compact(f bloomfilter) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_compact(bloomfilter)
    IS 'the same filter, shrunk if release 1.0 stored it';

CREATE FUNCTION bf_union(a bloomfilter, b bloomfilter) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_union(bloomfilter, bloomfilter) IS 'a filter of the keys in either';

CREATE OPERATOR | (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_union);
COMMENT ON OPERATOR | (bloomfilter, bloomfilter) IS 'union';

CREATE FUNCTION bf_intersect(a bloomfilter, b bloomfilter) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_intersect(bloomfilter, bloomfilter) IS 'a filter of the keys in both';

CREATE OPERATOR & (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_intersect);
COMMENT ON OPERATOR & (bloomfilter, bloomfilter) IS 'intersection';
