-- A chunk without a filter now gets one that finds every key, in place of NULL.
COMMENT ON FUNCTION bf_import_parquet(pg_catalog.bytea)
    IS 'the filter of each column in each row group of a Parquet file';
