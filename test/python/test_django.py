"""pg_bloomfilter.django, in a project whose models are those of the manual."""

import copy
import datetime
import decimal
import io
import ipaddress
import os
import pickle
import sys
import tempfile
import unittest
import uuid
from pathlib import Path

import django.conf
from django.contrib.postgres.aggregates import ArrayAgg
from django.core import serializers
from django.core.exceptions import FieldError
from django.core.management import call_command
from django.db import DataError, IntegrityError, connection, connections, transaction
from django.db.models import Exists, JSONField, OuterRef, Q, Value
from django.forms import modelform_factory
from django.test import override_settings
from pg_bloomfilter.django import EMPTY, BloomAdd, BloomAgg, BloomFilterField
from pg_bloomfilter.django import BloomStaticAgg, BloomUnion
from support import manual, one, schema_of, use_new_database

MODELS, QUERIES = manual("python.md", "Django")
MORE_MODELS = """
class Loose(models.Model):
    seen = BloomFilterField(null=True)

class Editable(models.Model):
    name = models.TextField()
    seen = BloomFilterField(editable=True)

class Week(models.Model):
    days = ArrayField(BloomFilterField(null=True))
    grid = ArrayField(ArrayField(BloomFilterField(capacity=10, error_rate=0.001)), null=True)
    notes = ArrayField(models.TextField(), default=list, blank=True)

class Proxy(Site):
    class Meta:
        proxy = True

class Shop(Site):
    buyers = BloomFilterField()

class Abstract(models.Model):
    seen = BloomFilterField()

    class Meta:
        abstract = True

class Tagged(models.Model):
    class Meta:
        abstract = True

    @classmethod
    def from_db(cls, *args):
        instance = super().from_db(*args)
        instance.tag = "read"
        return instance

class Mixed(Abstract, Tagged):
    pass
"""
IMPORTS = "from django.contrib.postgres.fields import ArrayField\n"


class ReadFromReplica:
    def db_for_write(self, model, **hints):
        return "default"


class Django(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        global Editable, Loose, Mixed, Proxy, Shop, Site, Visit, Week

        cls.database = cls.enterClassContext(use_new_database())
        project = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.app = Path(project, "shop")
        (cls.app / "migrations").mkdir(parents=True)
        (cls.app / "migrations/__init__.py").touch()
        (cls.app / "models.py").write_text(IMPORTS + MODELS + MORE_MODELS)
        sys.path.append(project)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
        django.conf.settings.configure(
            DATABASES={"default": database, "other": dict(database)},
            DEFAULT_AUTO_FIELD="django.db.models.AutoField",
            INSTALLED_APPS=["django.contrib.postgres", "shop"],
            USE_TZ=True,
        )
        django.setup()
        cls.addClassCleanup(connections.close_all)
        call_command("makemigrations", verbosity=0)
        call_command("migrate", verbosity=0)
        from shop.models import Editable, Loose, Mixed, Proxy, Shop, Site, Visit, Week

    def setUp(self):
        tables = ", ".join(
            name for name in connection.introspection.table_names() if "shop" in name
        )
        self.database.execute(f"TRUNCATE {tables}")

    def value_of(self, expression):
        return one(self.database, f"SELECT ({expression})::bytea")

    def test_the_manual(self):
        exec(QUERIES, {"Site": Site, "Visit": Visit})
        expected = self.value_of("bf_create(100000, 0.001) || 7 || 8")
        self.assertEqual(Site.objects.get().visitors, expected)

    def test_the_first_migration_is_complete(self):
        declared = "bloomfilter(100000,0.001,number)"
        self.assertEqual(schema_of(self.database, "shop_site")["visitors"], declared)
        self.assertEqual(schema_of(self.database, "shop_loose")["seen"], "bloomfilter")
        output = io.StringIO()
        call_command("makemigrations", dry_run=True, stdout=output)
        self.assertEqual(output.getvalue(), "No changes detected\n")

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
            (1.5, 2.5, "1.5::float8"),
            (Value(1.5), 2.5, "1.5::float8"),
            (float("nan"), 2.5, "'NaN'::float8"),
            (ipaddress.ip_address("192.0.2.1"), ipaddress.ip_address("::1"), "inet '192.0.2.1'"),
            (ipaddress.ip_interface("192.0.2.1/24"), "192.0.2.1", "inet '192.0.2.1/24'"),
            (Value({"a": 1}, JSONField()), "{}", "jsonb_build_object('a', 1)"),
            (True, False, "true"),
            (noon.time(), datetime.time.min, "time '12:00'"),
            (datetime.timedelta(hours=25), datetime.timedelta(0), "interval '25:00'"),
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
        self.assertRaisesRegex(TypeError, "bf_union", BloomAdd, "seen", Loose.objects.get().seen)
        self.assertRaisesRegex(TypeError, "name of a field", BloomAdd, Loose.objects.get().seen, 1)

    def test_aggregates(self):
        Visit.objects.bulk_create(Visit(site="ab"[i % 2], visitor=i) for i in range(10))
        for aggregate, call in [
            (BloomAgg("visitor"), "bf_agg(i)"),
            (BloomAgg("visitor", 0.01), "bf_agg(i, 0.01)"),
            (BloomAgg("visitor", filter=Q(site="a")), "bf_agg(i) FILTER (WHERE i % 2 = 0)"),
            (BloomAgg("visitor", distinct=True), "bf_agg(i)"),
            (BloomAgg("visitor", 50, 0.01, distinct=True), "bf_agg(i, 50, 0.01)"),
            (BloomStaticAgg("visitor", distinct=True), "bf_static_agg(i)"),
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
        union = self.value_of("bf_create(100000) || 3 || 4")
        self.assertEqual(Site.objects.aggregate(f=BloomUnion("visitors"))["f"], union)
        known = Exists(Site.objects.filter(visitors__contains=OuterRef("visitor")))
        self.assertCountEqual(Visit.objects.filter(known).values_list("visitor"), [(3,), (4,)])

    def test_contains_uses_the_index(self):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_seqscan = off")
            for key in 7, 1.5, ipaddress.ip_address("::1"):
                plan = Site.objects.filter(visitors__contains=key).explain()
                self.assertIn(Site._meta.indexes[0].name, plan)

    def test_a_value_probes(self):
        site = Site.objects.create(name="a")
        self.assertNotIn(200, site.visitors)
        self.add(200)
        site.refresh_from_db()
        for value in site.visitors, pickle.loads(pickle.dumps(site)).visitors:
            self.assertEqual([200 in value, ord("B") in value], [True, False])
        self.assertIn(200, Site(visitors=bytes(site.visitors)).visitors)
        Loose.objects.create()
        Loose.objects.update(seen=BloomAdd("seen", "a"))
        self.assertIn("a", Loose.objects.values_list("seen", flat=True).get())

    def test_arrays(self):
        a, b = (self.value_of(f"bf_create(10) || {key}") for key in (1, 2))
        rows = [([a, None, b], [[a, b], [b, a]]), ([], None)]
        for days, grid in rows:
            Week.objects.create(days=days, grid=grid)
        self.assertEqual(list(Week.objects.order_by("id").values_list("days", "grid")), rows)
        week = Week.objects.get(days__2__contains=2)
        self.assertIn(2, week.days[2])
        self.assertEqual(Week.objects.get(days__contains=[b]), week)

        dump = serializers.serialize("json", [week])
        Week.objects.all().delete()
        next(serializers.deserialize("json", dump)).save()
        self.assertEqual(Week.objects.values_list("days", "grid").get(), rows[0])

        Loose.objects.create(seen=a)
        self.assertEqual(Loose.objects.aggregate(all=ArrayAgg("seen"))["all"], [a])

    def test_save_of_an_array(self):
        a, b = (self.value_of(f"bf_create(10) || {key}") for key in (1, 2))
        created = Week.objects.create(days=[a], grid=[[a]])
        week = Week.objects.get()
        self.database.execute("UPDATE shop_week SET days[1] = days[1] || 3")
        for instance in created, week, pickle.loads(pickle.dumps(week)):
            instance.full_clean()
            instance.save()
            self.assertIn(3, Week.objects.get().days[0])

        week.grid[0][0] = b
        week.save()
        self.assertEqual(Week.objects.get().grid, [[b]])
        self.assertIn(3, Week.objects.get().days[0])
        week.days = [a]
        week.save()
        self.assertEqual(Week.objects.get().days, [a])

    def test_the_form_of_an_array(self):
        form_class = modelform_factory(Week, fields="__all__")
        self.assertEqual(form_class({}).save().days, [])
        a, b = (self.value_of(f"bf_create(10) || {key}") for key in (1, 2))
        week = form_class({"days": f"\\x{a.hex()},{b.hex()}"}, instance=Week.objects.get()).save()
        self.assertEqual(Week.objects.values_list("days", "grid").get(), ([a, b], None))

        data = {field.name: field.value() for field in form_class(instance=week)}
        self.database.execute("UPDATE shop_week SET days[1] = days[1] || 3")
        form = form_class(data, instance=Week.objects.get())
        self.assertFalse(form.has_changed())
        form.save()
        self.assertIn(3, Week.objects.get().days[0])
        self.assertIn("days", form_class({"days": "filter"}, instance=week).errors)

    def test_other_arrays_are_not_affected(self):
        week = Week.objects.create(days=[], notes=["a"])
        Week.objects.update(notes=["b"])
        week.save()
        self.assertEqual(Week.objects.get().notes, ["a"])
        self.assertEqual(
            modelform_factory(Week, fields=["notes"])(instance=week)["notes"].value(), "a"
        )

    def test_forms(self):
        form_class = modelform_factory(Editable, fields="__all__")
        row = form_class({"name": "a"}).save()
        shown = form_class(instance=row)
        self.assertIn("keep the filter", str(shown))
        data = {field.name: field.value() for field in shown}
        Editable.objects.update(seen=BloomAdd("seen", 1))
        for instance in row, Editable.objects.get():
            form = form_class(data, instance=instance)
            self.assertFalse(form.has_changed())
            form.save()
            self.assertIn(1, Editable.objects.get().seen)

        other = one(self.database, "SELECT bf_create(9) || 2")
        for damaged in "filter", other[:-2]:
            self.assertIn("seen", form_class({**data, "seen": damaged}, instance=row).errors)
        form_class({**data, "seen": other + "\n"}, instance=row).save()
        self.assertEqual(Editable.objects.get().seen.hex(), other[2:])

    def add(self, key):
        """Adds a key to every site, as another process would."""
        self.database.execute("UPDATE shop_site SET visitors = visitors || %s", [key])

    def add_here(self, key):
        Site.objects.update(visitors=BloomAdd("visitors", key))

    def keys(self, name="a"):
        query = "SELECT i FROM generate_series(0, 9) i, shop_site WHERE name = %s AND visitors @> i"
        return sorted(key for [key] in self.database.execute(query, [name]))

    def filter_of(self, key):
        return self.value_of(f"bf_create(100000) || {key}")

    def test_save_keeps_the_adds_of_others(self):
        def then(action):
            def read():
                site = Site.objects.get()
                action(site)
                return site

            return read

        def recreate(create):
            Site.objects.all().delete()
            return create(Site(name="a", visitors=self.filter_of(0)))

        for how, read in {
            "get": lambda: Site.objects.get(),
            "create": lambda: recreate(lambda site: site.save() or site),
            "bulk_create": lambda: recreate(lambda site: Site.objects.bulk_create([site])[0]),
            "raw": lambda: Site.objects.raw("TABLE shop_site")[0],
            "proxy": lambda: Proxy.objects.get(),
            "by key": lambda: Site(pk=Site.objects.get().pk, name="a"),
            "copy": lambda: copy.copy(Site.objects.get()),
            "deepcopy": lambda: copy.deepcopy(Site.objects.get()),
            "pickle": lambda: pickle.loads(pickle.dumps(Site.objects.get())),
            "refresh": then(lambda site: site.refresh_from_db()),
            "refresh another": then(lambda site: site.refresh_from_db(fields=["name"])),
            "deferred": then(lambda site: (delattr(site, "visitors"), site.visitors)),
            "full_clean": then(lambda site: site.full_clean()),
            "assigned": then(
                lambda site: (setattr(site, "visitors", self.filter_of(0)), site.save())
            ),
            "bulk_update": then(
                lambda site: (
                    setattr(site, "visitors", self.filter_of(0)),
                    Site.objects.bulk_update([site], ["visitors"]),
                )
            ),
            "added": then(
                lambda site: (setattr(site, "visitors", BloomAdd("visitors", 0)), site.save())
            ),
        }.items():
            with self.subTest(how):
                recreate(Site.save)
                site = read()
                for key, update_fields in (1, None), (2, None), (3, ["visitors"]):
                    self.add(key)
                    site.save(update_fields=update_fields)
                self.assertEqual(self.keys(), [0, 1, 2, 3])

    def test_bulk_update_writes_only_what_was_assigned(self):
        a, b = (Site.objects.create(name=name) for name in "ab")
        self.add(1)
        a.name, b.visitors = "c", self.filter_of(2)
        Site.objects.bulk_update(iter([a, b]), fields=["name", "visitors"], batch_size=1)
        self.assertEqual([self.keys("c"), self.keys("b")], [[1], [2]])
        self.assertIn(2, b.visitors)

    def test_save_of_inherited_fields(self):
        Shop.objects.create(name="a")
        Mixed.objects.create()
        shop, mixed = Shop.objects.get(), Mixed.objects.get()
        self.add(1)
        Shop.objects.update(buyers=BloomAdd("buyers", 2))
        Mixed.objects.update(seen=BloomAdd("seen", 3))
        shop.save()
        mixed.save()
        self.assertEqual(self.keys(), [1])
        self.assertIn(2, Shop.objects.get().buyers)
        self.assertIn(3, Mixed.objects.get().seen)
        self.assertEqual(mixed.tag, "read")

    def test_save_of_a_filter_that_was_null(self):
        row = Loose.objects.create(seen=None)
        Loose.objects.update(seen=self.filter_of(1))
        row.save()
        self.assertIn(1, Loose.objects.get().seen)
        row = Loose.objects.get()
        row.seen = None
        row.save()
        self.assertIsNone(Loose.objects.get().seen)

    def test_save_writes_what_was_assigned(self):
        site = Site.objects.create(name="a")
        for empty in EMPTY, EMPTY, Site().visitors:
            self.add(1)
            site.visitors = empty
            site.save()
            self.assertEqual(self.keys(), [])

        self.add(2)
        snapshot = Site.objects.get().visitors
        self.add(3)
        site.visitors = snapshot
        site.save(update_fields=["name"])
        site.refresh_from_db(fields=["name"])
        self.assertEqual(self.keys(), [2, 3])
        site.save()
        self.assertEqual(self.keys(), [2])

        Site(pk=site.pk, name="a", visitors=self.filter_of(4)).save()
        self.assertEqual(self.keys(), [4])

    def test_save_copies_a_row(self):
        first = Site.objects.create(name="a", visitors=self.filter_of(1))
        for pk, name in (None, "new"), (Site.objects.create(name="old").pk, "old"):
            site = Site.objects.get(name="a")
            site.pk, site.name = pk, name
            site.save()
            self.assertEqual(self.keys(name), [1])
        Site.objects.all().delete()
        first.save()
        self.assertEqual(self.keys(), [1])

    def test_save_to_another_database(self):
        Site.objects.create(name="a", visitors=self.filter_of(1))
        from_replica, to_copy = Site.objects.using("other").get(), Site.objects.get()
        self.add(2)
        with override_settings(DATABASE_ROUTERS=[ReadFromReplica()]):
            from_replica.save()
        self.assertEqual(self.keys(), [1, 2])
        to_copy.save(using="other")
        self.assertEqual(self.keys(), [1])

    def test_a_failed_save_can_be_repeated(self):
        site = Site.objects.create(name="a")
        site.name, site.visitors = Site.objects.create(name="taken").name, self.filter_of(1)
        self.assertRaises(IntegrityError, site.save)
        site.name = "a"
        site.save()
        self.assertEqual(self.keys(), [1])

    def test_a_save_that_was_rolled_back_can_be_repeated(self):
        site = Site.objects.create(name="a")
        for value, expected in (self.filter_of(1), [1]), (BloomAdd("visitors", 2), [1, 2, 9]):
            site.visitors = value
            with transaction.atomic():
                site.save()
                site.save()
                transaction.set_rollback(True)
            self.add(9)
            site.save()
            self.assertEqual(self.keys(), expected)

    def test_saves_in_one_transaction(self):
        site = Site.objects.create(name="a")
        with transaction.atomic():
            site.visitors = self.filter_of(1)
            site.save()
            cached = pickle.dumps(site)
            self.add_here(2)
            site.save()
        self.add(3)
        site.save()
        pickle.loads(cached).save()
        self.assertEqual(self.keys(), [1, 2, 3])

    @unittest.skipIf(django.VERSION < (5,), "db_default came with Django 5")
    def test_a_default_in_the_database_is_not_overridden(self):
        self.assertFalse(BloomFilterField(db_default=Value(None)).has_default())
