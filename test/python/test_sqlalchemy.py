"""pg_bloomfilter.sqlalchemy, in Core, in the ORM and under Alembic."""

import contextlib
import datetime
import decimal
import io
import tempfile
import unittest
import uuid
from pathlib import Path

import alembic.command
import alembic.config
import sqlalchemy as sa
from sqlalchemy import func, select
from sqlalchemy.orm import Session, declarative_base
from pg_bloomfilter.sqlalchemy import KEY_FAMILIES, BloomFilter
from support import manual, one, use_new_database

DRIVER = "psycopg2" if sa.__version__.startswith("1.") else "psycopg"
ALEMBIC_ENVIRONMENT = """
from alembic import context
context.configure(compare_type=True, **context.config.attributes)
context.run_migrations()
"""
Base = declarative_base()


class Loose(Base):
    __tablename__ = "loose"
    id = sa.Column(sa.Integer, primary_key=True)
    seen = sa.Column(BloomFilter())
    __table_args__ = (sa.Index("sliced", seen, postgresql_using="bf_slices"),)


class SQLAlchemy(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.database = cls.enterClassContext(use_new_database())
        cls.engine = sa.create_engine(f"postgresql+{DRIVER}://", future=True)
        cls.addClassCleanup(cls.engine.dispose)

    def setUp(self):
        """Whatever a test does through this connection is rolled back."""
        self.connection = self.enterContext(self.engine.connect())
        self.connection.begin()
        self.session = self.enterContext(Session(self.connection))
        Base.metadata.create_all(self.connection)

    def value_of(self, expression):
        return one(self.database, f"SELECT ({expression})::bytea")

    def test_the_manual(self):
        self.addCleanup(self.database.execute, "DROP TABLE sites, visits")
        exec(manual("applications.md", "SQLAlchemy")[0], {"engine": self.engine})
        expected = self.value_of("bf_compact(bf_create(100000, 0.001) || 7 || 8)")
        self.assertEqual(self.value_of("SELECT visitors FROM sites"), expected)

    def test_round_trips(self):
        value = self.value_of("bf_create(10) || 'a'")
        self.session.add_all([Loose(seen=value), Loose(seen=None), Loose(seen=value)])
        self.session.flush()
        self.session.expire_all()
        rows = self.session.scalars(select(Loose).order_by(Loose.id)).all()
        self.assertEqual([row.seen for row in rows], [value, None, value])

        rows[2].seen = Loose.seen.add("b")
        self.session.flush()
        self.assertEqual(rows[2].seen, self.value_of("bf_create(10) || 'a' || 'b'"))
        for condition, row in [
            (Loose.seen == value, rows[0]),
            (Loose.seen.is_(None), rows[1]),
            (Loose.seen.contains("b"), rows[2]),
            (~Loose.seen.contains("b"), rows[0]),
        ]:
            self.assertEqual(self.session.scalars(select(Loose).where(condition)).all(), [row])

        self.session.add(Loose(seen=value[:-1]))
        self.assertRaises(sa.exc.DataError, self.session.flush)

    def test_keys_are_those_of_sql(self):
        empty = sa.literal(self.value_of("bf_create(10)"), BloomFilter())
        noon = datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.timezone.utc)
        for key, other, literal in [
            ("100% it's_\\ \u00e9", "100%", "'100% it''s_\\ \u00e9'"),
            (1, 2, "1"),
            (2**40, 1, "2::bigint << 39"),
            (decimal.Decimal("1.50"), 1, "1.5"),
            (b"\0\xff", b"\0", "'\\x00ff'::bytea"),
            (uuid.UUID(int=1), uuid.UUID(int=2), f"'{uuid.UUID(int=1)}'::uuid"),
            (noon.date(), datetime.date.min, "date '2024-01-02'"),
            (noon, noon.replace(hour=1), "timestamptz '2024-01-02 13:00+01'"),
            (sa.tuple_(5, "ann"), sa.tuple_(6, "ann"), "(5, 'ann')"),
        ]:
            with self.subTest(literal):
                added = empty.add(key)
                row = self.connection.execute(
                    select(added, added.contains(key), added.contains(other))
                ).one()
                expected = self.value_of(f"bf_add(bf_create(10), {literal})")
                self.assertEqual(tuple(row), (expected, True, False))

    def test_mistakes_are_refused(self):
        self.assertRaises(TypeError, Loose.seen.contains, ["a", "b"])
        self.assertRaises(TypeError, Loose.seen.add, ["a", "b"])
        self.assertRaisesRegex(ValueError, "error_rate", BloomFilter, 100)
        self.assertRaisesRegex(ValueError, "number", BloomFilter, 100, 0.01, "bigint")

    def test_aggregates(self):
        i = func.generate_series(0, 9).column_valued("i")
        for aggregate, call in [
            (func.bf_agg(i), "bf_agg(i)"),
            (func.bf_agg(i, 0.01), "bf_agg(i, 0.01)"),
            (func.bf_static_agg(i, 0.01), "bf_static_agg(i, 0.01)"),
        ]:
            with self.subTest(call), self.connection.begin_nested():
                expected = self.value_of(f"SELECT {call} FROM generate_series(0, 9) i")
                self.assertEqual(self.connection.scalar(select(aggregate)), expected)

        self.session.add_all(Loose(seen=self.value_of(f"bf_create(9) || {n}")) for n in (3, 4))
        union = self.session.scalar(select(func.bf_union_agg(Loose.seen)))
        self.assertEqual(union, self.value_of("bf_create(9) || 3 || 4"))

    def test_contains_uses_an_index(self):
        query = select(Loose.id).where(Loose.seen.contains(7))
        text = query.compile(self.engine, compile_kwargs={"literal_binds": True})
        self.connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        self.assertIn("sliced", str(self.connection.exec_driver_sql(f"EXPLAIN {text}").all()))

    def autogenerate(self, *types):
        """Generates and runs the migration to a table of these types, and returns its code."""
        metadata = sa.MetaData()
        sa.Table("wide", metadata, *(sa.Column(f"c{i}", type_) for i, type_ in enumerate(types)))
        self.alembic.attributes.update(connection=self.connection, target_metadata=metadata)
        revision = alembic.command.revision(self.alembic, autogenerate=True)
        alembic.command.upgrade(self.alembic, "head")
        return Path(revision.path).read_text().partition("def downgrade")[0]

    def test_alembic(self):
        Base.metadata.drop_all(self.connection)
        self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        project = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.alembic = alembic.config.Config(str(project / "alembic.ini"))
        self.alembic.set_main_option("script_location", str(project / "migrations"))
        alembic.command.init(self.alembic, str(project / "migrations"))
        (project / "migrations/env.py").write_text(ALEMBIC_ENVIRONMENT)
        with open(project / "migrations/script.py.mako", "a") as template:
            template.write("\nimport pg_bloomfilter.sqlalchemy\n")

        types = [BloomFilter(), BloomFilter(1000, 2.5e-7)]
        types += [BloomFilter(100_000, 0.0001, family) for family in KEY_FAMILIES]
        self.assertIn("create_table", self.autogenerate(*types))
        self.assertNotIn(" op.", self.autogenerate(*types))
        types[1] = BloomFilter(2000, 2.5e-7)
        self.assertEqual(self.autogenerate(*types).count("alter_column"), 1)
        self.assertNotIn(" op.", self.autogenerate(*types))
