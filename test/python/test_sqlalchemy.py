"""pg_bloomfilter.sqlalchemy, in Core and in the ORM."""

import datetime
import decimal
import ipaddress
import pickle
import unittest
import uuid

import sqlalchemy as sa
from pg_bloomfilter.sqlalchemy import BloomFilter
from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql
from sqlalchemy.orm import Session, declarative_base
from support import manual, one, use_new_database

DRIVER = "psycopg2" if sa.__version__.startswith("1.") else "psycopg"
Base = declarative_base()


class Loose(Base):
    __tablename__ = "loose"
    id = sa.Column(sa.Integer, primary_key=True)
    seen = sa.Column(BloomFilter())
    name = sa.Column(sa.Text)
    days = sa.Column(postgresql.ARRAY(BloomFilter(10, 0.001)))
    grid = sa.Column(sa.ARRAY(BloomFilter(), dimensions=2))
    __table_args__ = (sa.Index("sliced", seen, postgresql_using="bf_slices"),)


def run_sqlalchemy_example():
    """Runs the manual's example, and returns its variables."""
    scope = {}
    exec(manual("python.md", "SQLAlchemy")[0].replace("+psycopg:", f"+{DRIVER}:"), scope)
    scope["engine"].dispose()
    return scope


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
        run_sqlalchemy_example()
        expected = self.value_of("bf_create(100000, 0.001) || 7 || 8")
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
            (2**70, 1, "2::numeric ^ 70"),
            (decimal.Decimal("1.50"), 1, "1.5"),
            (b"\0\xff", b"\0", "'\\x00ff'::bytea"),
            (uuid.UUID(int=1), uuid.UUID(int=2), f"'{uuid.UUID(int=1)}'::uuid"),
            (noon.date(), datetime.date.min, "date '2024-01-02'"),
            (noon, noon.replace(hour=1), "timestamptz '2024-01-02 13:00+01'"),
            (1.5, 2.5, "1.5::float8"),
            (float("-inf"), 2.5, "'-Infinity'::float8"),
            (sa.literal(1.5), 2.5, "1.5::float8"),
            (True, False, "true"),
            (ipaddress.ip_address("192.0.2.1"), ipaddress.ip_address("::1"), "inet '192.0.2.1'"),
            (ipaddress.ip_network("192.0.2.0/24"), "192.0.2.0", "cidr '192.0.2.0/24'"),
            (noon.replace(tzinfo=None), datetime.datetime.min, "timestamp '2024-01-02 12:00'"),
            (noon.time(), datetime.time.min, "time '12:00'"),
            (-datetime.timedelta(microseconds=5), datetime.timedelta(0), "interval '-5 us'"),
            (sa.tuple_(5, "ann"), sa.tuple_(6, "ann"), "(5, 'ann')"),
        ]:
            with self.subTest(literal):
                added = empty.add(key)
                query = select(added, added.contains(key), added.contains(other))
                row = self.connection.execute(query).one()
                expected = self.value_of(f"bf_add(bf_create(10), {literal})")
                self.assertEqual(tuple(row), (expected, True, False))
                self.assertEqual(self.as_literal(query), ("\\x" + expected.hex(), True, False))

    def as_literal(self, query):
        text = query.compile(self.connection, compile_kwargs={"literal_binds": True})
        return tuple(self.connection.exec_driver_sql(str(text)).one())

    def test_a_literal_needs_no_connection(self):
        value = self.value_of("bf_create(10) || '\\x00ff'::bytea")
        query = select(sa.literal(value, BloomFilter()).contains(b"\0\xff"))
        text = query.compile(dialect=postgresql.dialect(), compile_kwargs={"literal_binds": True})
        self.assertIs(one(self.database, str(text)), True)

    def test_operators(self):
        counting = "bf_create_counting(10)"
        f = sa.literal(self.value_of(f"{counting} || 'a'"), BloomFilter())
        other = self.value_of(f"{counting} || 'b'")
        both = self.value_of(f"{counting} || 'a' || 'b'")
        for expression, expected in [
            (f.op("@>")("a"), True),
            (f.bool_op("@>")("b"), False),
            (~f.op("@>")("b"), True),
            (sa.literal("a").bool_op("<@")(f), True),
            (f.bool_op("@>")(sa.any_(postgresql.array(["x", "a"]))), True),
            (f.contains(sa.all_(postgresql.array(["x", "a"]))), False),
            (f.op("@>|")(["x", "a"]), True),
            (f.op("@>&")(["x", "a"]), False),
            (f.concat("b"), both),
            (f.op("||")("b"), both),
            (f.concat(sa.literal("b") + "c").contains("bc"), True),
            (f.concat("b").concat("c").contains("c"), True),
            (f.concat("b") - "a", other),
            (f.op("|")(other), both),
            (f.op("|")(other).op("&")(other) == other, True),
            (func.bf_add_all(f, ["b"]), both),
            (func.bf_contains_each(func.bf_from_array([1, 2**40]), [1, 2]), [True, False]),
            (func.bf_from_array([1.5]), self.value_of("bf_from_array(ARRAY[1.5::float8])")),
        ]:
            with self.subTest(str(expression)), self.connection.begin_nested():
                self.assertEqual(self.connection.scalar(select(expression)), expected)

    def test_a_cached_statement_takes_new_keys(self):
        f = func.bf_create(9).add(1.5).concat(2.5)
        answers = [self.connection.scalar(select(f.contains(key))) for key in (1.5, 3.5, 2.5)]
        self.assertEqual(answers, [True, False, True])

    def test_arrays(self):
        a, b = (self.value_of(f"bf_create(10) || {key}") for key in (1, 2))
        rows = [([a, None, b], [[a, b], [None, a]]), ([], None)]
        self.session.add_all(Loose(seen=a, days=days, grid=grid) for days, grid in rows)
        read = self.session.execute(select(Loose.days, Loose.grid).order_by(Loose.id)).all()
        self.assertEqual([tuple(row) for row in read], rows)
        self.assertIn(2, read[0].days[2])
        third = select(Loose.days[3]).where(Loose.days[3].contains(2))
        self.assertEqual(self.session.scalars(third).all(), [b])
        self.assertEqual(self.session.scalar(select(func.array_agg(Loose.seen))), [a, a])
        literal = select(sa.cast([a, None], postgresql.ARRAY(BloomFilter())))
        self.assertEqual(self.session.scalar(literal), [a, None])

    def test_a_value_probes(self):
        value = self.connection.scalar(select(func.bf_create(9).add(200)))
        for copy in value, pickle.loads(pickle.dumps(value)):
            self.assertEqual([200 in copy, ord("B") in copy], [True, False])

    def test_a_value_can_be_passed_back(self):
        a, b = self.connection.execute(select(*(func.bf_create(99).add(i) for i in (1, 2)))).one()
        query = select(
            func.bf_contains(a, 1), func.bf_cardinality(func.bf_union(a, b)), func.bf_overlap(a, b)
        )
        self.assertEqual(tuple(self.connection.execute(query).one()), (True, 2, 0))
        self.assertEqual(self.as_literal(query), (True, 2, 0))

    @unittest.skipIf(DRIVER == "psycopg2", "SQLAlchemy 1.4 has no literals of arrays")
    def test_a_literal_list_of_keys(self):
        numbers, texts = func.bf_from_array([1, None, 2**70]), func.bf_from_array(["it's"])
        query = select(numbers.op("@>&")([2**70, 1]), texts.op("@>|")(["a", "it's"]))
        self.assertEqual(self.as_literal(query), (True, True))

    def test_a_flush_keeps_the_adds_of_others(self):
        row = Loose(seen=self.value_of("bf_create(9) || 1"))
        self.session.add(row)
        self.session.flush()
        self.connection.exec_driver_sql("UPDATE loose SET seen = seen || 2")
        row.name = "renamed"
        self.session.flush()
        self.assertIn(2, self.session.scalar(select(Loose.seen)))

    def test_mistakes_are_refused(self):
        self.assertRaises(TypeError, Loose.seen.contains, ["a", "b"])
        self.assertRaises(TypeError, Loose.seen.add, ["a", "b"])
        other = self.connection.scalar(select(func.bf_create(9)))
        self.assertRaisesRegex(TypeError, "bf_union", Loose.seen.concat, other)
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
