"""pg_bloomfilter.django, in a project whose models are those of the manual."""

import datetime
import decimal
import io
import os
import sys
import tempfile
import unittest
import uuid
from pathlib import Path

import django.conf
from django.core import serializers
from django.core.exceptions import FieldError
from django.core.management import call_command
from django.db import DataError, connection, migrations, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Exists, OuterRef, Q
from pg_bloomfilter.django import EMPTY, BloomAdd, BloomAgg, BloomFilterField
from pg_bloomfilter.django import BloomStaticAgg, BloomUnion
from support import manual, one, use_new_database

MODELS, QUERIES = manual("applications.md", "Django")
MORE_MODELS = """
class Loose(models.Model):
    seen = BloomFilterField(null=True)
"""


class Django(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        global Loose, Site, Visit

        cls.database = cls.enterClassContext(use_new_database())
        project = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.app = Path(project, "shop")
        (cls.app / "migrations").mkdir(parents=True)
        (cls.app / "migrations/__init__.py").touch()
        (cls.app / "models.py").write_text(MODELS + MORE_MODELS)
        sys.path.append(project)
        engine = "django.db.backends.postgresql"
        django.conf.settings.configure(
            DATABASES={"default": {"ENGINE": engine, "NAME": os.environ["PGDATABASE"]}},
            DEFAULT_AUTO_FIELD="django.db.models.AutoField",
            INSTALLED_APPS=["shop"],
            USE_TZ=True,
        )
        django.setup()
        cls.addClassCleanup(connection.close)
        call_command("makemigrations", verbosity=0)
        call_command("migrate", verbosity=0)
        from shop.models import Loose, Site, Visit

    def setUp(self):
        self.enterContext(transaction.atomic())
        self.addCleanup(transaction.set_rollback, True)

    def value_of(self, expression):
        return one(self.database, f"SELECT ({expression})::bytea")

    def column_type(self, table, column):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
                " WHERE attrelid = %s::regclass AND attname = %s",
                [table, column],
            )
            return cursor.fetchone()[0]

    def migrate(self, operation):
        before = MigrationLoader(connection).project_state()
        after = before.clone()
        operation.state_forwards("shop", after)
        with connection.schema_editor() as editor:
            operation.database_forwards("shop", editor, before, after)

    def test_the_manual(self):
        exec(QUERIES, {"Site": Site, "Visit": Visit})
        expected = self.value_of("bf_compact(bf_create(100000, 0.001) || 7 || 8)")
        self.assertEqual(Site.objects.get().visitors, expected)

    def test_the_first_migration_is_complete(self):
        declared = "bloomfilter(100000,0.001,number)"
        self.assertEqual(self.column_type("shop_site", "visitors"), declared)
        self.assertEqual(self.column_type("shop_loose", "seen"), "bloomfilter")
        output = io.StringIO()
        call_command("makemigrations", dry_run=True, stdout=output)
        self.assertEqual(output.getvalue(), "No changes detected\n")

    def test_later_migrations(self):
        Site.objects.create(name="a")
        field = BloomFilterField(capacity=10, error_rate=1e-7, key_type="double precision")
        self.migrate(migrations.AddField("Site", "scores", field))
        declared = "bloomfilter(10,1e-07,'double precision')"
        self.assertEqual(self.column_type("shop_site", "scores"), declared)

        Site.objects.update(visitors=BloomAdd("visitors", 7))
        larger = BloomFilterField(capacity=200_000, error_rate=0.001)
        with self.assertRaises(DataError), transaction.atomic():
            self.migrate(migrations.AlterField("Site", "visitors", larger))
        self.migrate(migrations.AlterField("Site", "visitors", BloomFilterField()))
        self.assertEqual(self.column_type("shop_site", "visitors"), "bloomfilter")
        self.assertTrue(Site.objects.filter(visitors__contains=7).exists())

    def test_round_trips(self):
        self.assertEqual(EMPTY, self.value_of("bf_create_scalable()"))
        value = self.value_of("bf_create(10) || 'a'")
        Loose.objects.bulk_create([Loose(seen=value), Loose(seen=None), Loose()])
        rows = list(Loose.objects.order_by("id"))
        self.assertEqual([row.seen for row in rows], [value, None, EMPTY])
        self.assertEqual(Loose.objects.get(seen=value), rows[0])
        self.assertEqual(Loose.objects.get(seen__isnull=True), rows[1])

        rows[1].seen = memoryview(value)
        Loose.objects.bulk_update(rows, ["seen"])
        rows[0].full_clean()
        rows[0].save()
        dump = serializers.serialize("json", Loose.objects.all())
        Loose.objects.all().delete()
        for row in serializers.deserialize("json", dump):
            row.save()
        restored = Loose.objects.order_by("id").values_list("seen", flat=True)
        self.assertEqual(list(restored), [value, value, EMPTY])

        with self.assertRaises(DataError), transaction.atomic():
            Loose.objects.create(seen=value[:-1])

    def test_keys_are_those_of_sql(self):
        noon = datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.timezone.utc)
        for key, other, literal in [
            ("100% it's_\\ \u00e9", "100%", "'100% it''s_\\ \u00e9'"),
            (2**40, 1, "2::bigint << 39"),
            (decimal.Decimal("1.50"), 1, "1.5"),
            (b"\0\xff", b"\0", "'\\x00ff'::bytea"),
            (uuid.UUID(int=1), uuid.UUID(int=2), f"'{uuid.UUID(int=1)}'::uuid"),
            (noon.date(), datetime.date.min, "date '2024-01-02'"),
            (noon, noon.replace(hour=1), "timestamptz '2024-01-02 13:00+01'"),
        ]:
            with self.subTest(key):
                row = Loose.objects.filter(pk=Loose.objects.create().pk)
                row.update(seen=BloomAdd("seen", key))
                expected = self.value_of(f"bf_add(bf_create_scalable(), {literal})")
                self.assertEqual(row.get(seen__contains=key).seen, expected)
                self.assertEqual(row.exclude(seen__contains=other).count(), 1)

    def test_no_lookup_searches_the_hex(self):
        Loose.objects.create(seen=self.value_of("bf_create(10) || 'a'"))
        self.assertFalse(Loose.objects.filter(seen__contains=EMPTY[:2].hex()).exists())
        for lookup in "icontains", "startswith", "regex", "iexact":
            self.assertRaises(FieldError, Loose.objects.filter, Q((f"seen__{lookup}", "42")))
        self.assertRaises(TypeError, Loose.objects.filter, seen__contains=["a"])
        self.assertRaises(TypeError, BloomAdd, "seen", ["a"])

    def test_aggregates(self):
        Visit.objects.bulk_create(Visit(site="ab"[i % 2], visitor=i) for i in range(10))
        for aggregate, call in [
            (BloomAgg("visitor"), "bf_agg(i)"),
            (BloomAgg("visitor", 0.01), "bf_agg(i, 0.01)"),
            (BloomAgg("visitor", filter=Q(site="a")), "bf_agg(i) FILTER (WHERE i % 2 = 0)"),
            (BloomStaticAgg("visitor", 0.01), "bf_static_agg(i, 0.01)"),
        ]:
            with self.subTest(call), transaction.atomic():
                expected = self.value_of(f"SELECT {call} FROM generate_series(0, 9) i")
                self.assertEqual(Visit.objects.aggregate(f=aggregate)["f"], expected)
        self.assertEqual(
            Visit.objects.filter(site="c").aggregate(f=BloomAgg("visitor"))["f"], EMPTY
        )

        for i in 3, 4:
            Site.objects.create(name=i, visitors=self.value_of(f"bf_create(100000) || {i}"))
        union = self.value_of("bf_compact(bf_create(100000) || 3 || 4)")
        self.assertEqual(Site.objects.aggregate(f=BloomUnion("visitors"))["f"], union)
        known = Exists(Site.objects.filter(visitors__contains=OuterRef("visitor")))
        self.assertCountEqual(Visit.objects.filter(known).values_list("visitor"), [(3,), (4,)])

    def test_contains_uses_an_index(self):
        with connection.cursor() as cursor:
            cursor.execute("CREATE INDEX sliced ON shop_site USING bf_slices (visitors)")
            cursor.execute("SET LOCAL enable_seqscan = off")
        self.assertIn("sliced", Site.objects.filter(visitors__contains=7).explain())
