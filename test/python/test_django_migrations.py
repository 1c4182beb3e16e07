"""Django's own makemigrations and migrate, on a model that changes."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import one, schema_of, use_new_database

# Each change of the models needs a new process, which runs the commands in its arguments.
MANAGE = """
import os, sys, django, django.conf
from django.core.management import call_command

database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
django.conf.settings.configure(
    DATABASES={"default": database},
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    INSTALLED_APPS=["shop"],
    USE_TZ=True,
)
django.setup()
for command in sys.argv[1:]:
    call_command(*command.split())
"""
MODEL = """
from django.db import models
from django.db.models.functions import Lower
from pg_bloomfilter.django import BloomFilterField, BloomKeysIndex, BloomSlicesIndex

class Site(models.Model):
    name = models.TextField()
    seen = BloomFilterField({})

    class Meta:
        indexes = [{}]
"""
# The field's arguments, the indexes, and what the database then has.
STEPS = [
    (
        "capacity=100, error_rate=0.01",
        "BloomSlicesIndex(fields=['seen'], name='s'), BloomKeysIndex(fields=['name'], name='k')",
        {"seen": "bloomfilter(100,0.01)", "s": "bf_slices (seen)", "k": "bf_keys (name)"},
    ),
    (
        "capacity=200, error_rate=1e-7, key_type='double precision'",
        "BloomSlicesIndex(fields=['seen'], name='s', condition=models.Q(id__gt=0)),"
        "BloomKeysIndex(Lower('name'), name='k', capacity=50, error_rate=1e-5,"
        "               condition=models.Q(id__gt=0))",
        {
            "seen": "bloomfilter(200,1e-07,'double precision')",
            "s": "bf_slices (seen) WHERE (id > 0)",
            "k": "bf_keys (lower(name)) WITH (capacity='50', error_rate='1e-05') WHERE (id > 0)",
        },
    ),
    ("", "", {"seen": "bloomfilter"}),
]
UNCHANGING = {"id": "integer", "name": "text", "shop_site_pkey": "btree (id)"}


class DjangoMigrations(unittest.TestCase):
    def manage(self, *commands):
        return subprocess.run(
            [sys.executable, "-c", MANAGE, *commands],
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def expect(self, result, schema):
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertEqual(schema_of(self.database, "shop_site"), schema)

    def test_forwards_and_back(self):
        self.database = self.enterContext(use_new_database())
        self.project = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.project / "shop").mkdir()
        self.database.execute("SELECT bf.create('named', 100), bf.add('named', 'a')")

        for arguments, indexes, schema in STEPS:
            (self.project / "shop/models.py").write_text(MODEL.format(arguments, indexes))
            result = self.manage("makemigrations shop", "migrate", "makemigrations --check")
            self.expect(result, UNCHANGING | schema)

        # A filter with keys cannot be resized, so the migration fails and changes nothing.
        self.database.execute("INSERT INTO shop_site VALUES (1, 'a', bf_create(9) || 1)")
        self.assertIn("DataError", self.manage("migrate shop 0002").stderr)
        self.assertTrue(one(self.database, "SELECT seen @> 1 FROM shop_site"))
        self.database.execute("UPDATE shop_site SET seen = bf_create(9)")

        self.expect(self.manage("migrate shop 0002"), UNCHANGING | STEPS[1][2])
        self.expect(self.manage("migrate shop 0001"), UNCHANGING | STEPS[0][2])
        self.assertTrue(one(self.database, "SELECT bf.exists('k', 'a')"))
        self.expect(self.manage("migrate shop zero"), {})
        self.assertTrue(one(self.database, "SELECT bf.exists('named', 'a')"))
