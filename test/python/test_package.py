"""The distribution, as pip installed it."""

import importlib.metadata
import re
import subprocess
import sys
import unittest
from pathlib import Path

import pg_bloomfilter
from support import ROOT


class Package(unittest.TestCase):
    def test_it_is_installed_with_its_types(self):
        folder = Path(pg_bloomfilter.__file__).parent
        self.assertTrue(folder.is_relative_to(sys.prefix), folder)
        self.assertTrue((folder / "py.typed").exists())

    def test_its_version_is_the_extensions(self):
        control = (ROOT / "bloomfilter.control").read_text()
        self.assertIn(f"'{importlib.metadata.version('pg-bloomfilter')}'", control)

    def test_the_reader_needs_only_its_hash_library(self):
        required = [r for r in importlib.metadata.requires("pg-bloomfilter") if "extra" not in r]
        self.assertEqual([re.match(r"\w+", r)[0] for r in required], ["mmh3"])
        script = "import sys, pg_bloomfilter; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        self.assertFalse({"alembic", "django", "psycopg", "scrapy", "sqlalchemy"} & set(loaded))
