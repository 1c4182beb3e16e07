"""Alembic's own autogenerate, in a project that only imports pg_bloomfilter.sqlalchemy."""

import contextlib
import io
import os
import tempfile
import unittest
import warnings
from pathlib import Path

import alembic.command
import alembic.config
import psycopg
import sqlalchemy as sa
from pg_bloomfilter.sqlalchemy import KEY_FAMILIES, BloomFilter
from sqlalchemy.dialects import postgresql
from support import SUPERUSER, one, schema_of, use_new_database
from test_sqlalchemy import DRIVER, run_sqlalchemy_example

ENVIRONMENT = """
from alembic import context

options = dict(context.config.attributes)
with options.pop("engine").begin() as connection:
    context.configure(connection, **options)
    context.run_migrations()
"""


def index(name, method, key, where=None, **options):
    return sa.Index(
        name, key, postgresql_using=method, postgresql_with=options, postgresql_where=where
    )


class Alembic(unittest.TestCase):
    def setUp(self):
        self.database = self.enterContext(use_new_database())
        self.engine = sa.create_engine(f"postgresql+{DRIVER}://", future=True)
        self.addCleanup(self.engine.dispose)
        self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        # The old versions warn that they skip an index of an expression, which we then handle.
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*(functional index|expression-based index)")
        project = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.config = alembic.config.Config(str(project / "alembic.ini"))
        self.config.set_main_option("script_location", str(project / "migrations"))
        alembic.command.init(self.config, str(project / "migrations"))
        (project / "migrations/env.py").write_text(ENVIRONMENT)

    def migrate(self, metadata, **options):
        """Generates and runs a migration, and returns its code."""
        self.config.attributes.update(engine=self.engine, target_metadata=metadata, **options)
        revision = alembic.command.revision(self.config, autogenerate=True)
        alembic.command.upgrade(self.config, "head")
        return Path(revision.path).read_text()

    def model(self, *items):
        metadata = sa.MetaData()
        sa.Table("t", metadata, *items)
        return metadata

    def forwards_and_back(self, *steps):
        """Each step is a model, and what the database must then have, among other things."""
        history = [{}]
        for metadata, expected in steps:
            self.migrate(metadata)
            history.append(schema_of(self.database, "t"))
            self.assertEqual({name: history[-1].get(name) for name in expected}, expected)
            self.assertNotIn(" op.", self.migrate(metadata))
        for schema in reversed(history[:-1]):
            alembic.command.downgrade(self.config, "-2")
            self.assertEqual(schema_of(self.database, "t"), schema)

    def test_the_manual(self):
        scope = run_sqlalchemy_example()
        created = schema_of(self.database, "sites")
        self.assertNotIn(" op.", self.migrate(scope["metadata"], compare_server_default=True))
        scope["metadata"].drop_all(self.engine)
        self.migrate(scope["metadata"])
        self.assertEqual(schema_of(self.database, "sites"), created)

    def test_every_declaration_is_reflected(self):
        types = [BloomFilter(), BloomFilter(1000, 2.5e-7), BloomFilter(100_000_000, 0.5)]
        types += [BloomFilter(100_000, 0.0001, family) for family in KEY_FAMILIES]
        types += [sa.ARRAY(BloomFilter(9, 1e-7), dimensions=2), postgresql.ARRAY(BloomFilter())]
        metadata = self.model(*(sa.Column(f"c{i}", type_) for i, type_ in enumerate(types)))
        self.assertIn("create_table", self.migrate(metadata))
        self.assertNotIn(" op.", self.migrate(metadata, compare_type=True))

    def test_every_change_of_a_declaration_is_seen(self):
        self.forwards_and_back(
            *(
                (
                    self.model(
                        sa.Column("f", BloomFilter(*arguments)),
                        sa.Column("a", postgresql.ARRAY(BloomFilter(*arguments))),
                        index("s", "bf_slices", "f"),
                    ),
                    {"f": name, "a": name + "[]", "s": "bf_slices (f)"},
                )
                for arguments, name in [
                    ((), "bloomfilter"),
                    ((100, 0.01), "bloomfilter(100,0.01)"),
                    ((100, 0.01, "text"), "bloomfilter(100,0.01,text)"),
                    ((200, 0.01, "uuid"), "bloomfilter(200,0.01,uuid)"),
                    ((200, 0.01), "bloomfilter(200,0.01)"),
                    ((), "bloomfilter"),
                ]
            )
        )

    def test_every_change_of_an_index_is_seen(self):
        def step(definition, *indexes):
            columns = sa.Column("url", sa.String(99)), sa.Column("f", BloomFilter())
            return self.model(*columns, *(make(*columns) for make in indexes)), {"i": definition}

        lower = "bf_keys (lower((url)::text))"
        self.forwards_and_back(
            step("bf_keys (url)", lambda url, f: index("i", "bf_keys", url)),
            step(
                "bf_keys (url) WITH (error_rate='1e-05')",
                lambda url, f: index("i", "bf_keys", url, error_rate=1e-5),
            ),
            step(lower, lambda url, f: index("i", "bf_keys", sa.func.lower(url))),
            step(
                f"{lower} WHERE ((url)::text <> 'a'::text)",
                lambda url, f: index("i", "bf_keys", sa.func.lower(url), url != "a"),
            ),
            step("btree (url)", lambda url, f: sa.Index("i", url)),
            step("bf_keys (url)", lambda url, f: index("i", "bf_keys", url)),
            step("bf_slices (f)", lambda url, f: index("i", "bf_slices", f)),
            step(None),
            step(lower, lambda url, f: index("i", "bf_keys", sa.text("lower(url)"))),
            (sa.MetaData(), {"url": None}),
        )

    def test_literals_in_an_index(self):
        def step(pattern):
            url = sa.Column("url", sa.Text)
            model = self.model(url, index("i", "bf_keys", url, url.like(pattern)))
            return model, {"i": f"bf_keys (url) WHERE (url ~~ '{pattern}'::text)"}

        self.forwards_and_back(step("https://%"), step("/:id"), step("a"))

    def test_operators_in_a_key(self):
        def step(make_key, definition):
            n = sa.Column("n", sa.Integer)
            return self.model(n, index("i", "bf_keys", make_key(n))), {"i": definition}

        self.forwards_and_back(
            step(lambda n: n % 1000, "bf_keys (((n % 1000)))"),
            step(lambda n: n + 1, "bf_keys (((n + 1)))"),
        )

    def test_a_key_of_two_columns(self):
        self.database.execute("CREATE TYPE login AS (tenant int, email text)")
        columns = sa.Column("tenant", sa.Integer), sa.Column("email", sa.Text)
        model = self.model(*columns, index("i", "bf_keys", sa.text("((tenant, email)::login)")))
        expected = {"i": "bf_keys ((ROW(tenant, email)::login))"}
        self.forwards_and_back((model, expected), (sa.MetaData(), {"i": None}))

    def test_an_index_moves_to_a_new_column(self):
        self.forwards_and_back(
            *(
                (
                    self.model(sa.Column(name, sa.Text), index("i", "bf_keys", name)),
                    {"i": f"bf_keys ({quoted})"},
                )
                for name, quoted in [("a", "a"), ("New Key", '"New Key"')]
            )
        )

    def test_the_users_options_still_apply(self):
        self.database.execute("CREATE TABLE t (a text); CREATE INDEX i ON t USING bf_keys (a)")
        metadata = self.model(sa.Column("a", sa.Text), sa.Column("f", BloomFilter()))
        code = self.migrate(
            metadata,
            include_object=lambda item, name, *rest: name != "i",
            render_item=lambda kind, item, context: context.imports.add("import uuid") or False,
        )
        self.assertIn("import uuid", code)
        code = self.migrate(metadata, include_object=None, include_name=lambda n, *rest: n != "i")
        self.assertNotIn(" op.", code)
        self.assertIn("drop_index", self.migrate(metadata, include_name=None))

    def test_filters_are_left_alone(self):
        owner = os.environ["PGUSER"]
        with psycopg.connect(user=SUPERUSER, autocommit=True) as superuser:
            superuser.execute(
                f"""
                CREATE EXTENSION postgres_fdw;
                CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw
                    OPTIONS (host '{os.environ["PGHOST"]}', dbname '{owner}');
                CREATE USER MAPPING FOR {owner} SERVER self
                    OPTIONS (user '{owner}', password_required 'false');
                GRANT USAGE ON FOREIGN SERVER self TO {owner}
                """
            )
        self.database.execute(
            """
            CREATE SCHEMA other;
            SELECT bf.add('seen', 'a'), bf.add('other."Site:seen"', 'a');
            SELECT bf.add('other.stale', 'a'), bf.create('plain', 9, transactional => false);
            SELECT bf.create('timed', 9, ttl => '1 day', unlogged => true);
            CREATE TABLE bloomfilter_requests ();
            CREATE TABLE stale ();
            CREATE TABLE other.seen (shard text, reply text) PARTITION BY LIST (shard)
            """
        )
        self.database.execute("SELECT bf.sharded_reserve('spread', '{self,self}', 0.01, 1000)")
        self.database.execute("SELECT bf.sharded_add('spread', 'a')")

        tables = (
            "SELECT array_agg(oid::regclass::text) FROM pg_class WHERE relkind IN ('r','p','f')"
        )
        for include_schemas, dropped in (False, "stale"), (True, "other.seen"):
            before = set(one(self.database, tables))
            self.migrate(sa.MetaData(), include_schemas=include_schemas)
            self.assertEqual(before - set(one(self.database, tables)), {dropped})
        self.assertNotIn(" op.", self.migrate(sa.MetaData()))
        both = "SELECT bf.exists('seen', 'a') AND bf.sharded_exists('spread', 'a')"
        self.assertTrue(one(self.database, both))

    def test_other_databases_are_not_affected(self):
        self.engine = sa.create_engine(f"sqlite:///{self.config.config_file_name}.db", future=True)
        self.addCleanup(self.engine.dispose)
        self.assertIn("create_table", self.migrate(self.model(sa.Column("a", sa.Text))))
