\echo Use "CREATE EXTENSION bloomfilter" to load this file. \quit

-- The type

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

-- Not compressed, so that a probe can read one slice. A well-filled filter is random bits anyway.
CREATE TYPE bloomfilter (
    INPUT = bf_in, OUTPUT = bf_out, RECEIVE = bf_recv, SEND = bf_send, STORAGE = external);
COMMENT ON TYPE bloomfilter IS 'a set of keys that may err by saying yes, but never by saying no';

CREATE FUNCTION bf_from_bytea(bytea) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_from_bytea(bytea) IS 'the cast from bytea';

CREATE CAST (bytea AS bloomfilter) WITH FUNCTION bf_from_bytea(bytea) AS ASSIGNMENT;
COMMENT ON CAST (bytea AS bloomfilter) IS 'reads and checks the byte format';

CREATE CAST (bloomfilter AS bytea) WITH FUNCTION bf_send(bloomfilter) AS ASSIGNMENT;
COMMENT ON CAST (bloomfilter AS bytea) IS 'writes the byte format';

-- Comparison, for DISTINCT, UNION and GROUP BY. The order means nothing else.

CREATE FUNCTION bf_eq(bloomfilter, bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_eq(bloomfilter, bloomfilter) IS 'the = operator';
CREATE OPERATOR = (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES);
COMMENT ON OPERATOR = (bloomfilter, bloomfilter) IS 'same parameters and cells';

CREATE FUNCTION bf_ne(bloomfilter, bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_ne(bloomfilter, bloomfilter) IS 'the <> operator';
CREATE OPERATOR <> (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel);
COMMENT ON OPERATOR <> (bloomfilter, bloomfilter) IS 'different parameters or cells';

CREATE FUNCTION bf_lt(bloomfilter, bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_lt(bloomfilter, bloomfilter) IS 'the < operator';
CREATE OPERATOR < (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_lt,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel);
COMMENT ON OPERATOR < (bloomfilter, bloomfilter) IS 'sorts before';

CREATE FUNCTION bf_le(bloomfilter, bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_le(bloomfilter, bloomfilter) IS 'the <= operator';
CREATE OPERATOR <= (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_le,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel);
COMMENT ON OPERATOR <= (bloomfilter, bloomfilter) IS 'sorts before or equal';

CREATE FUNCTION bf_gt(bloomfilter, bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_gt(bloomfilter, bloomfilter) IS 'the > operator';
CREATE OPERATOR > (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_gt,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel);
COMMENT ON OPERATOR > (bloomfilter, bloomfilter) IS 'sorts after';

CREATE FUNCTION bf_ge(bloomfilter, bloomfilter) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_ge(bloomfilter, bloomfilter) IS 'the >= operator';
CREATE OPERATOR >= (LEFTARG = bloomfilter, RIGHTARG = bloomfilter, FUNCTION = bf_ge,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel);
COMMENT ON OPERATOR >= (bloomfilter, bloomfilter) IS 'sorts after or equal';

CREATE FUNCTION bf_cmp(bloomfilter, bloomfilter) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_cmp(bloomfilter, bloomfilter) IS 'btree comparison';

CREATE FUNCTION bf_hash(bloomfilter) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_hash(bloomfilter) IS 'hash of the whole filter';

CREATE FUNCTION bf_hash_extended(bloomfilter, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_hash_extended(bloomfilter, bigint) IS 'seeded hash of the whole filter';

CREATE OPERATOR CLASS bloomfilter_ops DEFAULT FOR TYPE bloomfilter USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 bf_cmp(bloomfilter, bloomfilter);
COMMENT ON OPERATOR CLASS bloomfilter_ops USING btree IS 'sorts filters by size, then by bytes';
COMMENT ON OPERATOR FAMILY bloomfilter_ops USING btree IS 'sorts filters by size, then by bytes';

CREATE OPERATOR CLASS bloomfilter_ops DEFAULT FOR TYPE bloomfilter USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 bf_hash(bloomfilter), FUNCTION 2 bf_hash_extended(bloomfilter, bigint);
COMMENT ON OPERATOR CLASS bloomfilter_ops USING hash IS 'hashes whole filters';
COMMENT ON OPERATOR FAMILY bloomfilter_ops USING hash IS 'hashes whole filters';

-- Making and describing filters

CREATE FUNCTION bf_create(capacity bigint, error_rate float8 DEFAULT 0.001) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create(bigint, float8) IS 'an empty filter of fixed size';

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

-- Adding, removing and combining. None is STRICT, because NULL must not wipe a filter.

CREATE FUNCTION bf_in_place_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_in_place_support(internal) IS 'lets PL/pgSQL change a filter in place';

CREATE FUNCTION bf_add(f bloomfilter, key anycompatible) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50
    SUPPORT bf_in_place_support;
COMMENT ON FUNCTION bf_add(bloomfilter, anycompatible) IS 'the filter with the key added';

CREATE OPERATOR || (LEFTARG = bloomfilter, RIGHTARG = anycompatible, FUNCTION = bf_add);
COMMENT ON OPERATOR || (bloomfilter, anycompatible) IS 'add a key';

-- For a text key, that operator ties with the server's own anynonarray || text. A second one on
-- text would break the tie, but would also take citext by its implicit cast, and so lose keys that
-- differ in case. Casts do not chain, so one on a type that only text reaches takes only text.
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

-- Probing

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

-- Aggregates. A state's size is unknown when planning; SSPACE says that it is far from small.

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

CREATE FUNCTION bf_agg_distinct_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_final(internal) IS 'aggregate result';

CREATE AGGREGATE bf_agg(key anycompatible) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_agg(anycompatible)
    IS 'a fixed filter sized to the distinct keys, at an error rate of 0.001';

CREATE AGGREGATE bf_agg(key anycompatible, error_rate float8) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_agg(anycompatible, float8)
    IS 'a fixed filter sized to the distinct keys';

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

-- Other systems' formats

CREATE FUNCTION bf_create_classic(bits bigint, hashes int, key_type regtype DEFAULT NULL)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION bf_create_classic(bigint, int, regtype)
    IS 'an empty textbook filter of this many bits and hashes, in Guava''s format';

CREATE FUNCTION bf_create_for(format text, capacity bigint, error_rate float8, key_type regtype)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create_for(text, bigint, float8, regtype)
    IS 'an empty filter in another system''s format, sized as that system would';

CREATE FUNCTION bf_create_for(format text, capacity bigint, error_rate float8, key_type regtype,
    expansion int)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create_for(text, bigint, float8, regtype, int)
    IS 'an empty pybloom or Redis filter that grows by this factor, or never if it is 0';

CREATE FUNCTION bf_import(format text, data bytea, key_type regtype)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_import(text, bytea, regtype)
    IS 'the filter that Guava, Spark, Parquet or pybloom wrote as these bytes';

CREATE FUNCTION bf_export(f bloomfilter)
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_export(bloomfilter)
    IS 'the bytes that Guava, Spark, Parquet or pybloom reads as this filter';

CREATE FUNCTION bf_import_redis(iterators bigint[], chunks bytea[], key_type regtype)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_import_redis(bigint[], bytea[], regtype)
    IS 'the filter that gave these replies to BF.SCANDUMP';

CREATE FUNCTION bf_export_redis(f bloomfilter)
    RETURNS TABLE (iterator bigint, data bytea)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100 ROWS 4;
COMMENT ON FUNCTION bf_export_redis(bloomfilter)
    IS 'the arguments of the BF.LOADCHUNK commands that load this filter, in order';

-- Named filters: relations that are changed in place, with Redis's BF commands

CREATE SCHEMA bf;
COMMENT ON SCHEMA bf IS 'named Bloom filters';
GRANT USAGE ON SCHEMA bf TO PUBLIC;

CREATE FUNCTION bf.table_handler(internal) RETURNS table_am_handler
    AS 'MODULE_PATHNAME', 'bf_named_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.table_handler(internal) IS 'the bloomfilter access method';

CREATE ACCESS METHOD bloomfilter TYPE TABLE HANDLER bf.table_handler;
COMMENT ON ACCESS METHOD bloomfilter IS 'the storage of named Bloom filters';

CREATE FUNCTION bf.reserve(name text, error_rate float8, capacity bigint, expansion int DEFAULT 2,
    nonscaling boolean DEFAULT false, unlogged boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_reserve' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.reserve(text, float8, bigint, int, boolean, boolean)
    IS 'creates a named filter';

CREATE FUNCTION bf.add(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_add_key' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 50;
COMMENT ON FUNCTION bf.add(text, anycompatible) IS 'adds a key, and says whether it is new';

CREATE FUNCTION bf.madd(name text, keys anycompatiblearray) RETURNS boolean[]
    AS 'MODULE_PATHNAME', 'bf_named_madd' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.madd(text, anycompatiblearray) IS 'adds keys, and says which are new';

CREATE FUNCTION bf.insert(name text, keys anycompatiblearray, capacity bigint DEFAULT 100,
    error_rate float8 DEFAULT 0.01, expansion int DEFAULT 2, nocreate boolean DEFAULT false,
    nonscaling boolean DEFAULT false) RETURNS boolean[]
    AS 'MODULE_PATHNAME', 'bf_named_insert' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.insert(text, anycompatiblearray, bigint, float8, int, boolean, boolean)
    IS 'bf.madd, with the parameters for a filter that is missing';

CREATE FUNCTION bf.load(name text, query text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_load' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.load(text, text) IS 'adds a query''s keys in bulk, and counts its rows';

CREATE FUNCTION bf.merge(name text, f @extschema@.bloomfilter) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_merge' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.merge(text, @extschema@.bloomfilter)
    IS 'adds the keys of a value, or creates a named filter from it';

CREATE FUNCTION bf.clear(name text) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_clear' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.clear(text) IS 'empties a named filter, and keeps its parameters';

CREATE FUNCTION bf.drop(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_drop' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.drop(text) IS 'drops a named filter; false if it was missing';

-- Readers are volatile, because adds show at once. They stay in a parallel query's leader, because
-- a name may be that of a temporary filter.

CREATE FUNCTION bf.exists(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_exists' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION bf.exists(text, anycompatible) IS 'whether a key may have been added';

CREATE FUNCTION bf.mexists(name text, keys anycompatiblearray) RETURNS boolean[]
    AS 'MODULE_PATHNAME', 'bf_named_mexists'
    LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 500;
COMMENT ON FUNCTION bf.mexists(text, anycompatiblearray) IS 'which keys may have been added';

CREATE FUNCTION bf.card(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_card' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 50;
COMMENT ON FUNCTION bf.card(text) IS 'how many adds were new';

CREATE FUNCTION bf.get(name text) RETURNS @extschema@.bloomfilter
    AS 'MODULE_PATHNAME', 'bf_named_get' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION bf.get(text) IS 'a copy of a named filter as a value';

CREATE FUNCTION bf.info(name text) RETURNS @extschema@.bf_filter_info
    AS 'MODULE_PATHNAME', 'bf_named_info' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION bf.info(text) IS 'the parameters and state of a named filter';

CREATE FUNCTION bf.try_info(filter regclass) RETURNS @extschema@.bf_filter_info
    AS 'MODULE_PATHNAME', 'bf_named_try_info'
    LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION bf.try_info(regclass) IS 'bf.info, or NULL where that would be an error';

CREATE VIEW bf.filters AS
    SELECT c.oid::pg_catalog.regclass::pg_catalog.text AS name, info.*,
           c.relpersistence OPERATOR(pg_catalog.=) 'u' AS unlogged
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_am am ON am.oid OPERATOR(pg_catalog.=) c.relam
    CROSS JOIN LATERAL bf.try_info(
        -- Whatever the join order, no other table is opened.
        CASE WHEN am.amname OPERATOR(pg_catalog.=) 'bloomfilter' THEN c.oid END) info
    WHERE am.amname OPERATOR(pg_catalog.=) 'bloomfilter'
      AND c.relkind OPERATOR(pg_catalog.=) 'r'
      AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
      AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE')
      AND NOT pg_catalog.pg_is_other_temp_schema(c.relnamespace);
COMMENT ON VIEW bf.filters
    IS 'the named filters that the user may read; one that cannot answer has only its name';
GRANT SELECT ON bf.filters TO PUBLIC;

-- Sharded filters: the calls on a coordinator. They need postgres_fdw only when they are used.

CREATE FUNCTION bf.sharded_reserve(
    name text, servers text[], error_rate float8, capacity bigint,
    key_type regtype DEFAULT 'pg_catalog.text', expansion int DEFAULT 2,
    nonscaling bool DEFAULT false, unlogged bool DEFAULT false)
    RETURNS void AS 'MODULE_PATHNAME', 'bf_sharded_reserve' LANGUAGE C;
COMMENT ON FUNCTION bf.sharded_reserve IS
    'creates a filter with one shard on each of the postgres_fdw servers';

CREATE FUNCTION bf.sharded_attach(
    name text, servers text[], key_type regtype DEFAULT 'pg_catalog.text')
    RETURNS void AS 'MODULE_PATHNAME', 'bf_sharded_attach' LANGUAGE C;
COMMENT ON FUNCTION bf.sharded_attach IS
    'makes a sharded filter that is already on the servers usable from this database';

CREATE FUNCTION bf.sharded_drop(name text)
    RETURNS boolean AS 'MODULE_PATHNAME', 'bf_sharded_drop' LANGUAGE C;
COMMENT ON FUNCTION bf.sharded_drop IS
    'drops a sharded filter here and on its shards; false if it was missing';

CREATE FUNCTION bf.sharded_add(name text, key anycompatible)
    RETURNS boolean AS 'MODULE_PATHNAME', 'bf_sharded_add' LANGUAGE C COST 10000;
COMMENT ON FUNCTION bf.sharded_add IS 'adds a key to a sharded filter; true if it is new';

CREATE FUNCTION bf.sharded_madd(name text, keys anycompatiblearray)
    RETURNS boolean[] AS 'MODULE_PATHNAME', 'bf_sharded_madd' LANGUAGE C COST 10000;
COMMENT ON FUNCTION bf.sharded_madd IS
    'adds keys to a sharded filter; for each, in order, whether it is new';

CREATE FUNCTION bf.sharded_exists(name text, key anycompatible)
    RETURNS boolean AS 'MODULE_PATHNAME', 'bf_sharded_exists' LANGUAGE C STRICT COST 10000;
COMMENT ON FUNCTION bf.sharded_exists IS 'whether a sharded filter may hold the key';

CREATE FUNCTION bf.sharded_mexists(name text, keys anycompatiblearray)
    RETURNS boolean[] AS 'MODULE_PATHNAME', 'bf_sharded_mexists' LANGUAGE C STRICT COST 10000;
COMMENT ON FUNCTION bf.sharded_mexists IS
    'for each key, in order, whether a sharded filter may hold it';

CREATE FUNCTION bf.shard_of(key anycompatible, shards int)
    RETURNS int AS 'MODULE_PATHNAME', 'bf_shard_of' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf.shard_of IS
    'the shard, from 1, that holds the key in a sharded filter of the key''s own type';

CREATE FUNCTION bf.sharded_info(name text)
    RETURNS TABLE (shard int, server text, filter text, info @extschema@.bf_filter_info)
    AS 'MODULE_PATHNAME', 'bf_sharded_info' LANGUAGE C COST 10000 ROWS 10;
COMMENT ON FUNCTION bf.sharded_info IS 'each shard of a sharded filter, with its bf.info';

-- What a shard answers its coordinators with. All of it runs with the connected role's rights.
-- A request is {operation, filter, arguments...}, and for some operations the keys' hashes.

CREATE FUNCTION bf.shard_add(name text, key_family int, hashes bytea)
    RETURNS text AS 'MODULE_PATHNAME', 'bf_shard_add' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_add IS 'internal: adds keys that a coordinator has hashed';

CREATE FUNCTION bf.shard_probe(name text, key_family int, hashes bytea)
    RETURNS text AS 'MODULE_PATHNAME', 'bf_shard_probe' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_probe IS 'internal: probes keys that a coordinator has hashed';

-- The first two arguments make it an aggregate's step. postgres_fdw ships that aggregate only if
-- a column of the foreign table decides its collation.
CREATE FUNCTION bf.shard_read(state text, shard text, request text[], hashes bytea)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF request[1] = 'probe' THEN
        RETURN bf.shard_probe(request[2], request[3]::int, hashes);
    ELSIF request[1] = 'info' THEN
        RETURN bf.info(request[2])::text;
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = format('unknown shard operation %L', request[1]);
END
$$;
COMMENT ON FUNCTION bf.shard_read IS 'internal: answers a request that changes nothing';

CREATE AGGREGATE bf.shard_query(shard text, request text[], hashes bytea) (
    SFUNC = bf.shard_read, STYPE = text);
COMMENT ON AGGREGATE bf.shard_query(text, text[], bytea) IS
    'internal: carries a request from a read-only transaction';

CREATE FUNCTION bf.shard_serve()
    RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    request text[] := NEW.request;
BEGIN
    CASE request[1]
    WHEN 'add' THEN
        NEW.reply := bf.shard_add(request[2], request[3]::int, NEW.hashes);
    WHEN 'reserve' THEN
        PERFORM bf.reserve(request[2], request[3]::float8, request[4]::bigint, request[5]::int,
                           request[6]::bool, request[7]::bool);
        NEW.reply := bf.shard_add(request[2], request[8]::int, '');
    WHEN 'drop' THEN
        NEW.reply := bf.drop(request[2]);
    ELSE
        NEW.reply := bf.shard_read(NULL, NULL, request, NEW.hashes);
    END CASE;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION bf.shard_serve IS 'internal: answers an UPDATE of bf.shard_endpoint';

CREATE VIEW bf.shard_endpoint AS
    SELECT NULL::text AS shard, NULL::text[] AS request, NULL::bytea AS hashes, NULL::text AS reply;
COMMENT ON VIEW bf.shard_endpoint IS 'internal: what a coordinator''s foreign tables stand for';
GRANT SELECT, UPDATE ON bf.shard_endpoint TO PUBLIC;

CREATE TRIGGER serve INSTEAD OF UPDATE ON bf.shard_endpoint
    FOR EACH ROW EXECUTE FUNCTION bf.shard_serve();
COMMENT ON TRIGGER serve ON bf.shard_endpoint IS 'internal: answers a coordinator''s request';
