"""Whole files from the real DuckDB and pyarrow: every value is found, and in its own row group."""

import random
import tempfile
import unittest

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from parquet_files import COLUMNS, arrow_table, write_arrow, write_duckdb, write_duckdb_columns
from test_origins import sql

# This is the smallest row group that DuckDB writes.
GROUP_ROWS = 2048
GROUPS = 3


def draw_values():
    chance = random.Random(1)
    rows = GROUP_ROWS * GROUPS
    return {c.name: c.edges + [c.draw(chance) for _ in range(rows - len(c.edges))] for c in COLUMNS}


def with_chunks(content, query):
    """Runs a query on the view `chunks`, with the file in a large object."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return sql(
            f"BEGIN;\n\\lo_import {file.name}\n"
            f"CREATE VIEW chunks AS SELECT * FROM bf_import_parquet(:LASTOID); {query}; ROLLBACK"
        )


def text_array(values):
    return "ARRAY[" + ", ".join("'" + v.replace("'", "''") + "'" for v in values) + "]"


class WholeFiles(unittest.TestCase):
    values = draw_values()

    def check_values(self, content, columns):
        """Probes each row group with the values of all. A value of another group must be absent,
        unless it is NaN. A few false positives are allowed."""
        query = ";".join(
            f"""WITH probes AS MATERIALIZED (
                    SELECT row_group, key, (n - 1) / {GROUP_ROWS} = row_group AS is_own,
                           filter @> key AND filter @> text AS found
                    FROM stored, unnest({text_array(self.values[c.name])})
                         WITH ORDINALITY v (text, n), CAST(text AS {c.sql_type}) AS key
                    WHERE column_name = '{c.name}')
                SELECT '{c.name}', count(*) FILTER (WHERE held AND NOT found),
                       count(*) FILTER (WHERE found AND NOT held AND key::text <> 'NaN') < 5,
                       count(*)
                FROM (SELECT *, bool_or(is_own) OVER (PARTITION BY row_group, key) AS held
                      FROM probes) judged"""
            for c in columns
        )
        expected = [f"{c.name}|0|t|{GROUP_ROWS * GROUPS * GROUPS}" for c in columns]
        query = f"CREATE TABLE stored AS TABLE chunks; {query}"
        self.assertEqual(with_chunks(content, query), expected)

    def test_pyarrow(self):
        self.check_values(write_arrow(arrow_table(self.values), row_group_size=GROUP_ROWS), COLUMNS)

    def test_pyarrow_statistics(self):
        """A filter is checked against the statistics, and no good one may fail that check."""
        options = {"row_group_size": GROUP_ROWS, "write_statistics": True}
        self.check_values(write_arrow(arrow_table(self.values), **options), COLUMNS)

    def test_shortened_bounds(self):
        """The bounds of long strings are cut short or left out, and so are not in the filter."""
        keys = [letter * 5000 for letter in "abc"]
        table = pa.table({"key": keys})
        query = f"SELECT bf_contains_each(filter, {text_array([*keys, 'd'])}) FROM chunks"
        for content in (
            write_arrow(table, write_statistics=True),
            write_duckdb("FROM texts", ", string_dictionary_page_size_limit 100000", texts=table),
        ):
            self.assertEqual(with_chunks(content, query), ["{t,t,t,f}"])

    def test_nulls_and_missing_filters(self):
        content = write_duckdb(
            "SELECT NULL AS untyped, NULL::text AS typed, []::int[] AS list, true AS flag,"
            " 5::decimal(38, 0) AS wide"
        )
        query = "SELECT string_agg((filter @> 5)::text, ' ') FROM chunks"
        self.assertEqual(with_chunks(content, query), ["false false false true true"])

    def test_pyarrow_decimals_as_integers(self):
        options = {"row_group_size": GROUP_ROWS, "store_decimal_as_integer": True}
        content = write_arrow(arrow_table(self.values), **options)
        self.check_values(content, [c for c in COLUMNS if c.name.startswith("decimal")])

    def test_duckdb(self):
        """DuckDB writes no filter for a decimal of more than 18 digits."""
        content = write_duckdb_columns(self.values, f", row_group_size {GROUP_ROWS}")
        self.check_values(content, [c for c in COLUMNS if c.duckdb_type and c.name != "decimal38"])

    def test_rows_agree_with_duckdb(self):
        content = write_duckdb(
            "SELECT i, {'a': i % 7, 'b': [i::text]} AS s, i % 2 = 0 AS even FROM range(5000) t (i)",
            options=f", row_group_size {GROUP_ROWS}",
        )
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            listed = duckdb.execute(
                "SELECT row_group_id, replace(path_in_schema, ', ', '.'), row_group_num_rows,"
                " bloom_filter_offset, bloom_filter_length FROM parquet_metadata(?)",
                [file.name],
            ).fetchall()
        full = "15401c1c00001c1c00001c1c000000" + "ff" * 32
        expected = [
            f"{group}|{path}|{rows}|{content[offset : offset + length].hex() if offset else full}"
            for group, path, rows, offset, length in listed
        ]
        query = (
            "SELECT row_group, column_name, row_count, encode(bf_export(filter), 'hex') FROM chunks"
        )
        self.assertEqual(with_chunks(content, query), expected)

    def test_large_footer(self):
        """A footer of megabytes, and more filters than fit work_mem."""
        table = pa.table({f"c{column}": range(column, column + 200) for column in range(100)})
        content = write_arrow(table, row_group_size=1, write_statistics=True, store_schema=True)
        self.assertGreater(pq.read_metadata(pa.BufferReader(content)).serialized_size, 10**6)
        query = """SET LOCAL work_mem = '64kB'; SELECT count(*) FROM chunks
                   WHERE filter @> (row_group + substr(column_name, 2)::int) AND NOT filter @> -1"""
        self.assertEqual(with_chunks(content, query), ["20000"])
