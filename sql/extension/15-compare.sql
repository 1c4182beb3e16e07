-- Comparison and hashing, so that DISTINCT, UNION and GROUP BY work on filters. The order says
-- nothing about the keys that they hold.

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
