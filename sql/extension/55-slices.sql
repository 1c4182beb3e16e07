-- The index over a column of filters

CREATE FUNCTION bf_contains_any_selectivity(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_any_selectivity(internal, oid, internal, integer)
    IS 'restriction selectivity of @>| and @>|?';

CREATE FUNCTION bf_contains_all_selectivity(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_all_selectivity(internal, oid, internal, integer)
    IS 'restriction selectivity of @>& and @>&?';

CREATE FUNCTION bf_slices_may_contain_any(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_slices_may_contain_any(bloomfilter, anycompatiblearray)
    IS 'the @>|? operator';

CREATE FUNCTION bf_slices_may_contain_all(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_slices_may_contain_all(bloomfilter, anycompatiblearray)
    IS 'the @>&? operator';

-- The planner rewrites every probe into one of these four, so that an array carries the key's type.
CREATE OPERATOR @>| (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_contains_any, RESTRICT = bf_contains_any_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>| (bloomfilter, anycompatiblearray) IS 'probably contains any of the keys';

CREATE OPERATOR @>& (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_contains_all, RESTRICT = bf_contains_all_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>& (bloomfilter, anycompatiblearray) IS 'probably contains all of the keys';

CREATE OPERATOR @>|? (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_slices_may_contain_any,
    RESTRICT = bf_contains_any_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>|? (bloomfilter, anycompatiblearray)
    IS 'like @>|, but true wherever a bf_slices index cannot answer';

CREATE OPERATOR @>&? (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_slices_may_contain_all,
    RESTRICT = bf_contains_all_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>&? (bloomfilter, anycompatiblearray)
    IS 'like @>&, but true wherever a bf_slices index cannot answer';

CREATE FUNCTION bf_slices_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_slices_handler(internal) IS 'the bf_slices access method';

CREATE ACCESS METHOD bf_slices TYPE INDEX HANDLER bf_slices_handler;
COMMENT ON ACCESS METHOD bf_slices IS 'finds the rows whose filter may hold a key';

CREATE OPERATOR CLASS bf_slices_ops DEFAULT FOR TYPE bloomfilter USING bf_slices AS
    OPERATOR 1 @>| (bloomfilter, anycompatiblearray),
    OPERATOR 2 @>& (bloomfilter, anycompatiblearray),
    OPERATOR 3 @>|? (bloomfilter, anycompatiblearray),
    OPERATOR 4 @>&? (bloomfilter, anycompatiblearray);
COMMENT ON OPERATOR CLASS bf_slices_ops USING bf_slices IS 'for a column of filters';
COMMENT ON OPERATOR FAMILY bf_slices_ops USING bf_slices IS 'for a column of filters';
