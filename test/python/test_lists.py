"""examples/load_list.sql, on the untidy and damaged files that people have."""

import bz2
import gzip
import lzma
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
import zipfile
from pathlib import Path

import psycopg
from support import ROOT, SUPERUSER, manual, one, use_new_database

KEYS = [
    "first",
    "back\\slash\\n",
    "\\.",
    "\\N",
    "ends\\",
    '"',
    '""',
    'it\'s, "quoted"',
    "a\ttab",
    "two  spaces",
    ":list `id` $HOME",
    "UPPER",
    # The last bytes of these two are those of a no-break space and of a line break in Latin-1.
    "voil\u00e0",
    "\u00c5",
    "cafe\u0301",
    "\u8868\U0001f600",
    "long" * 5000,
]
LIST = "\n".join(KEYS).encode() + b"\n"
NUMBERS = gzip.compress("".join(f"{i}\n" for i in range(50000)).encode())
HOSTS = b"""# A title
! another
; and
// another
127.0.0.1\tlocalhost
::1 ip6-localhost ip6-loopback
0.0.0.0  ads.example # a note
0.0.0.0 more.example#a note
192.0.2.1   ; a note
https://a.example/#top
"""


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


class Lists(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.database = use_new_database()
        cls.addClassCleanup(cls.database.close)

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(ROOT / "examples/load_list.sql", self.directory)

    def run_here(self, command, script=None, **environment):
        options = {"capture_output": True, "encoding": "utf-8", "errors": "replace"}
        environment = {**os.environ, "PSQLRC": os.devnull, **environment}
        return subprocess.run(command, input=script, cwd=self.directory, env=environment, **options)

    def load(self, data, *variables, name="list.txt", **environment):
        """Loads the filter `f`, and sets self.keys to the keys that the script read."""
        self.database.execute("SELECT bf.drop('f')")
        if data is not None:
            (self.directory / name).write_bytes(data)
        command = [
            "psql",
            "-qAt",
            *(f"--set={v}" for v in (f"list={name}", "filter=f", *variables)),
        ]
        show = "SELECT encode(convert_to(key, 'UTF8'), 'hex') FROM list_keys"
        result = self.run_here([*command, "-f", "load_list.sql", "-c", show], **environment)
        self.keys = [bytes.fromhex(line).decode() for line in result.stdout.splitlines()[1:]]
        return result

    def assert_loads(self, data, *variables, keys=KEYS, **options):
        result = self.load(data, *variables, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(result.stdout.splitlines()[0], f"Loaded {len(keys)} keys into f")
        self.assertCountEqual(self.keys, keys)
        found = one(self.database, "SELECT bf.mexists('f', %s::text[])", [*keys, "stranger"])
        self.assertEqual(found, [True] * len(keys) + [False])

    def assert_refused(self, pattern, data, *variables, **options):
        result = self.load(data, *variables, **options)
        self.assertEqual((result.returncode != 0, result.stdout), (True, ""))
        self.assertRegex(result.stderr, pattern)
        self.assertIsNone(one(self.database, "SELECT to_regclass('f')"))

    def test_the_manuals_commands(self):
        (self.directory / "hosts.txt.gz").write_bytes(gzip.compress(b"bad.example\nb.example\n"))
        [commands] = manual("blacklist.md", "A list in a file")
        first = self.run_here(["sh", "-ec", commands])
        self.assertRegex(first.stdout, r"(?s)^Loaded 2 keys into blocked_hosts\n.*\n t\n")

        (self.directory / "hosts.txt.gz").write_bytes(gzip.compress(b"other.example\n"))
        again = self.run_here(["sh", "-ec", commands])
        self.assertEqual((again.returncode, again.stdout), (3, ""))
        self.assertIn("already exists", again.stderr)
        self.assertEqual(one(self.database, "SELECT bf.card('blocked_hosts')"), 2)

    def test_twice_inside_psql(self):
        (self.directory / "short").write_text("a\n")
        (self.directory / "longer").write_text("b\nc\n")
        script = "".join(
            f"\\set list {name}\n\\set filter {name}\n\\i load_list.sql\n"
            for name in ("short", "longer")
        )
        result = self.run_here(["psql", "-q"], script + "\\echo :ON_ERROR_STOP\n")
        self.assertEqual(
            result.stdout, "Loaded 1 keys into short\nLoaded 2 keys into longer\noff\n"
        )
        self.assertEqual(result.stderr, "")

    def test_line_endings_and_padding(self):
        endings = ["\n", "\r\n", "\r", "\r\r\n", "\n\n \t\n"]
        padding = " \t\u00a0\u2009\u3000"
        texts = {
            **{repr(ending): ending.join(KEYS) + ending for ending in endings},
            "mixed": "".join(key + endings[i % 3] for i, key in enumerate(KEYS)),
            "no last ending": "\n".join(KEYS),
            "byte order marks of joined files": "".join(f"\ufeff{key}\r\n" for key in KEYS),
            "padded": "\r".join(padding + key + padding for key in KEYS),
        }
        for name, text in texts.items():
            with self.subTest(name):
                self.assert_loads(text.encode())

    def test_compressed(self):
        files = {
            "list.gz": gzip.compress(LIST),
            "gzip by another name": gzip.compress(LIST),
            "two members.gz": gzip.compress(LIST[:9]) + gzip.compress(LIST[9:]),
            "list.bz2": bz2.compress(LIST),
            "list.xz": lzma.compress(LIST),
            "list.zst": zstd(LIST),
        }
        for name, data in files.items():
            with self.subTest(name):
                self.assert_loads(data, name=name)

    def test_damaged_or_misnamed_archives(self):
        with zipfile.ZipFile(self.directory / "two.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a", "a\n")
            archive.writestr("b", "b\n")
        for name, data, pattern in [
            ("cut.gz", NUMBERS[:-5000], "unexpected end of file"),
            ("cut", NUMBERS[:-1], "unexpected end of file"),
            ("checksum.gz", NUMBERS[:-8] + bytes(4) + NUMBERS[-4:], "crc error"),
            ("page.gz", b"<html>Not found</html>\n", "not in gzip format"),
            ("cut.xz", lzma.compress(LIST)[:-20], "Unexpected end of input"),
            ("xz by another name", lzma.compress(LIST), "NUL byte.*compressed"),
            ("two.zip", None, "more than one entry"),
        ]:
            with self.subTest(name):
                self.assert_refused(pattern, data, name=name)

    def test_other_encodings(self):
        for encoding in "utf-16", "utf-16-le", "utf-16-be", "utf-32":
            with self.subTest(encoding):
                data = "a.example\nb.example\n".encode(encoding)
                self.assert_refused("line 1 has a NUL byte.*UTF-16", data)
        self.assert_refused("line 3 has a NUL byte", b"a\nb\nc\0d\n")
        self.assert_refused('(?s)invalid byte sequence.*"UTF8".*line 3', b"a\r\n\r\ncaf\xe9\r\n")

    def test_no_list(self):
        self.assert_refused("absent: No such file", None, name="absent")
        self.assert_refused("directory", None, name=".")
        self.assert_refused("no keys", b"")
        self.assert_refused("no keys", b"\xef\xbb\xbf \r\n")
        self.assertIn("variables list", self.run_here(["psql", "-f", "load_list.sql"]).stderr)

    def test_a_file_name_is_only_a_name(self):
        for name in "-", "-n", 'it\'s "a" $(touch ran) `touch ran`; \\ :list *\n\u00e9.txt':
            with self.subTest(name):
                self.assert_loads(LIST, name=name)
        self.assertFalse((self.directory / "ran").exists())

    def test_the_sessions_settings_do_not_matter(self):
        for environment in (
            {"PGCLIENTENCODING": "LATIN1"},
            {"PGCLIENTENCODING": "SJIS"},
            {"LC_ALL": "C.UTF-8", "PERL_UNICODE": "SDA"},
            {"PGOPTIONS": "-c standard_conforming_strings=off -c bloomfilter.strict_names=on"},
        ):
            with self.subTest(environment):
                self.assert_loads(LIST, **environment)
        self.assert_loads(LIST, "AUTOCOMMIT=off", "ON_ERROR_ROLLBACK=on")

    def test_a_database_that_is_not_utf8(self):
        self.addCleanup(os.environ.update, os.environ.copy())
        self.database = self.enterContext(use_new_database("ENCODING LATIN1"))
        self.assert_loads("\ufeffcaf\u00e9\u3000\n".encode(), keys=["caf\u00e9"])
        self.assert_refused("no equivalent", LIST)

    def test_a_failed_load_leaves_no_filter(self):
        self.assert_refused("error.rate", LIST, "error_rate=2")
        self.addCleanup(os.environ.update, os.environ.copy())
        self.database = self.enterContext(use_new_database())
        # This makes the last step fail halfway: bf.create works, and bf.load does not.
        with psycopg.connect(user=SUPERUSER) as superuser:
            superuser.execute("REVOKE EXECUTE ON FUNCTION bf.load FROM PUBLIC")
        self.assert_refused("permission denied", LIST)

    def test_ctrl_c_halfway_through_the_file(self):
        self.database.execute("SELECT bf.drop('f')")
        os.mkfifo(self.directory / "slow")
        command = ["psql", "-Xq", "--set=list=slow", "--set=filter=f", "-f", "load_list.sql"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        copied = "SELECT coalesce(sum(tuples_processed), 0) FROM pg_stat_progress_copy"
        with subprocess.Popen(command, cwd=self.directory, start_new_session=True, **pipes) as psql:
            with open(self.directory / "slow", "wb") as pipe:
                pipe.write(gzip.decompress(NUMBERS))
                pipe.flush()
                while one(self.database, copied) == 0 and psql.poll() is None:
                    time.sleep(0.01)
                # A terminal signals the whole group, so the readers end as if the file had.
                os.killpg(psql.pid, signal.SIGINT)
            output, _ = psql.communicate()
        self.assertEqual((psql.returncode, output), (3, b""))
        self.assertIsNone(one(self.database, "SELECT to_regclass('f')"))
        self.assert_loads(LIST)

    def test_size_and_rate(self):
        describe = "SELECT ARRAY[capacity, error_rate] FROM bf.info('f')"
        self.assert_loads(LIST)
        self.assertEqual(one(self.database, describe), [len(KEYS), 0.0001])
        self.assert_loads(LIST, "capacity=5000", "error_rate=1e-6")
        self.assertEqual(one(self.database, describe), [5000, 1e-6])

    def test_comments_and_hosts(self):
        result = self.load(HOSTS)
        self.assertEqual(self.keys, HOSTS.decode().splitlines())
        self.assertRegex(result.stderr, r"comments.*: 6\n.*strip=comments")
        self.assertRegex(result.stderr, r"hosts file: 4\n.*strip=hosts")

        result = self.load(HOSTS, "strip=comments")
        self.assertNotIn("comments", result.stderr)
        self.assertEqual(len(self.keys), 6)
        self.assertIn("0.0.0.0  ads.example", self.keys)

        names = "localhost ip6-localhost ip6-loopback ads.example more.example".split()
        keys = [*names, "192.0.2.1", "https://a.example/#top"]
        self.assert_loads(HOSTS.replace(b"\n", b"\r"), "strip=hosts", keys=keys)
        self.assert_refused("strip=comments or strip=hosts", HOSTS, "strip=yes")
