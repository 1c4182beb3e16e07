"""examples/load_list.sql, on the untidy and damaged files that people have."""

import bz2
import contextlib
import csv
import gzip
import io
import lzma
import os
import re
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
HOSTS = """# A "title
127.0.0.1\tlocalhost localhost.localdomain
255.255.255.255 broadcasthost
::1 ip6-localhost ip6-loopback
fe80::1%lo0 localhost
0.0.0.0 0.0.0.0
# 0.0.0.0 off.example
0.0.0.0  ads.example # see note.example
0.0.0.0 Track.Example. _a.example#a note
0:0:0:0:0:0:0:0\tsix.example
bare.example
0.0.0.0 *.wild.example
"""
ADBLOCK = """[Adblock Plus 2.0]
! Title: sample
-ad-banner.
/banner/*/img^
news.example##.ad
news.example#@#.ad
##.advert
||ads.example^
||Track.Example^$third-party
||pop.example^$document,popup
||end.example^|
||192.0.2.7^
0.0.0.0 entry.example
bare.example
||cdn.example/ads/
||cdn.example^*/ad.js
||ads*.example^
||video.example^$domain=news.example
||own.example^$~third-party
||code.example^$script,third-party
||dns.example^$dnstype=AAAA
@@||ok.example^
||both.example^
||sub.both.example^
||notboth.example^
||forced.both.example^$important
@@||both.example^|
||freed.example^$important
@@||freed.example^$important
@@||ads.example^$domain=news.example
@@||ads.example/needed.js
||undone.example^
||undone.example^$badfilter
||undone2.example^$3p
||undone2.example^$3p,badfilter
"""
URLHAUS = """################
# A dump (CSV), with a 5" comment
#
# id,dateadded,url,tags
"1","2024-01-01 00:00:00","http://bad.example/a,b.exe","elf,mips"
"2","2024-01-02 00:00:00","http://bad.example/""b""#x",""
# Number of entries: 2
"""
URLS = ["http://bad.example/a,b.exe", 'http://bad.example/"b"#x']
NAMES = ["ads.example", "track.example"]
ADDRESSES = ["192.0.2.7", "192.0.2.8"]
HASHES = ["00112233445566778899AABBCCDDEEFF00112233", "FFEEDDCCBBAA99887766554433221100FFEEDDCC"]
PAGE = '<!DOCTYPE html>\n<html lang="en">\n<body>Too many requests</body>\n</html>\n'

# Each has the text, what the refusal without variables says, the right variables, and the keys.
PUBLISHED = {
    "hosts": (
        HOSTS,
        "line 2 .* hosts file.*strip=hosts",
        ["strip=hosts"],
        [*NAMES, "_a.example", "six.example", "bare.example"],
    ),
    "Adblock": (
        ADBLOCK,
        "line 1 .* Adblock.*strip=adblock",
        ["strip=adblock"],
        [f"{name}.example" for name in "ads track pop end entry bare notboth forced.both".split()]
        + ["192.0.2.7"],
    ),
    "comments": (
        "# Title\n! b\n; c\n// d\nads.example\t# e, f\ntrack.example ; g\nhttp://a.example/#top\n",
        "line 1 .* comment.*strip=comments",
        ["strip=comments"],
        [*NAMES, "http://a.example/#top"],
    ),
    "a commented header": (URLHAUS, "line 5 .* fields.*delimiter=','", ["field=url"], URLS),
    "a commented header, by number": (URLHAUS, "Set field", ["field=3"], URLS),
    "ranks": ("1,ads.example\n#N/A,track.example\n#3,b\n", "delimiter=','", ["field=2"], NAMES),
    "a header, by number": (
        "rank,domain\n1,ads.example\n2,track.example\n",
        "Set field",
        ["field=2"],
        NAMES,
    ),
    "one column": (
        'domain\nads.example\n"track.example"\n',
        "line 3 .* quoted.*field",
        ["field=domain"],
        NAMES,
    ),
    "a bare header": ("Domain\nads.example\ntrack.example\n", "header", ["field=domain"], NAMES),
    "URLs first": (
        "url,state\nhttp://a.example/x,up\nhttp://b.example/y,up\n",
        "line 1 .* header.*Set field",
        ["field=url"],
        ["http://a.example/x", "http://b.example/y"],
    ),
    "hashes and counts": (
        f"{HASHES[0]}:1043\n{HASHES[1]}:42\n",
        "delimiter=':'",
        ["field=1", "delimiter=:"],
        HASHES,
    ),
    "addresses and counts": (
        "# IP\tnumber of lists\n192.0.2.7\t5\n192.0.2.8\t3\n",
        "line 2 .* fields.*delimiter='tab'",
        ["field=1", "delimiter=tab"],
        ADDRESSES,
    ),
    "spaces": (
        "192.0.2.7 5\n192.0.2.8 3\n",
        "delimiter=' '",
        ["field=1", "delimiter= "],
        ADDRESSES,
    ),
    "semicolons, and an empty first field": (
        'note;"a;b";Host\n;1,5;ads.example\nx;; track.example\u00a0\n;;\ny;2;\n',
        "delimiter=';'",
        ["field=host", "delimiter=;"],
        NAMES,
    ),
    "tabs, and empty outer fields": (
        "a\thost\tb\n\tads.example\t\nx\ttrack.example\t\n",
        "delimiter='tab'",
        ["field=host", "delimiter=tab"],
        NAMES,
    ),
    "spaces after commas": (
        '# "id", "ioc"\n"1", "ads.example"\n"2", "track.example"\n',
        "Set field",
        ["field=ioc"],
        NAMES,
    ),
}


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
        if isinstance(data, str):
            data = data.encode()
        if data is not None:
            (self.directory / name).write_bytes(data)
        command = [
            "psql",
            "-qAt",
            *(f"--set={v}" for v in (f"list={name}", "filter=f", *variables)),
        ]
        show = "SELECT encode(convert_to(key, 'UTF8'), 'hex') FROM list_keys"
        result = self.run_here([*command, "-f", "load_list.sql", "-c", show], **environment)
        rows = [line for line in result.stdout.splitlines() if " " not in line]
        self.keys = [bytes.fromhex(row).decode() for row in rows]
        return result

    def assert_loads(self, data, *variables, keys=KEYS, **options):
        result = self.load(data, *variables, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(result.stdout.splitlines()[0], f"Loaded {len(keys)} keys into f")
        self.assertCountEqual(self.keys, keys)
        found = one(self.database, "SELECT bf.mexists('f', %s::text[])", [*keys, "stranger"])
        self.assertEqual(found, [True] * len(keys) + [False])
        return result

    def assert_refused(self, pattern, data, *variables, **options):
        result = self.load(data, *variables, **options)
        self.assertEqual((result.returncode != 0, result.stdout), (True, ""))
        self.assertRegex(result.stderr, re.compile(pattern, re.S))
        self.assertIsNone(one(self.database, "SELECT to_regclass('f')"))

    def test_the_manuals_commands(self):
        (self.directory / "hosts.txt.gz").write_bytes(gzip.compress(b":: bad.example b.example\n"))
        commands, next_day, into_table = manual("blacklist.md", "A list in a file")
        first = self.run_here(["sh", "-ec", commands])
        self.assertRegex(first.stdout, r"(?s)^Loaded 2 keys into blocked_hosts\n.*\n t\n")

        (self.directory / "hosts.txt.gz").write_bytes(gzip.compress(b":: other.example\n"))
        again = self.run_here(["sh", "-ec", commands])
        self.assertEqual((again.returncode, again.stdout), (3, ""))
        self.assertRegex(again.stderr, "already exists\nHINT: +Set replace=on")
        self.assertEqual(one(self.database, "SELECT bf.card('blocked_hosts')"), 2)

        self.run_here(["sh", "-ec", next_day])
        found = "SELECT bf.mexists('blocked_hosts', ARRAY['bad.example', 'other.example'])"
        self.assertEqual(one(self.database, found), [False, True])

        self.run_here(["psql", "-c", "CREATE TABLE bad_urls AS SELECT 'stale' AS url"])
        self.assertEqual(self.run_here(["sh", "-ec", into_table]).returncode, 0)
        (self.directory / "hosts.txt.gz").unlink()
        self.assertEqual(self.run_here(["sh", "-ec", into_table]).returncode, 3)
        self.assertEqual(one(self.database, "SELECT ARRAY(TABLE bad_urls)"), ["other.example"])

    def test_twice_inside_psql(self):
        (self.directory / "short").write_text("a\n")
        (self.directory / "longer").write_text("b\nc\n")
        script = "".join(
            f"\\set list {name}\n\\set filter {name}\n\\i load_list.sql\n"
            for name in ("short", "longer")
        )
        result = self.run_here(["psql", "-q"], script + "\\echo :ON_ERROR_STOP\n")
        self.assertRegex(
            result.stdout, "(?s)^Loaded 1 keys into short\n.*Loaded 2 keys into longer\n.*\noff\n$"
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
        self.assert_refused('invalid byte sequence.*"UTF8".*line 3', b"a\r\n\r\ncaf\xe9\r\n")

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
                self.assert_loads(
                    "1;\u8868\\n\n", "field=2", "delimiter=;", keys=["\u8868\\n"], **environment
                )
                self.assert_loads(
                    "||a.example^\n", "strip=adblock", keys=["a.example"], **environment
                )
        self.assert_loads(LIST, "AUTOCOMMIT=off", "ON_ERROR_ROLLBACK=on")

    def test_a_database_that_is_not_utf8(self):
        self.addCleanup(os.environ.update, os.environ.copy())
        self.database = self.enterContext(use_new_database("ENCODING LATIN1"))
        self.assert_loads("\ufeffcaf\u00e9\u3000\n".encode(), keys=["caf\u00e9"])
        self.assert_loads("1, caf\u00e9 ,x\n", "field=2", keys=["caf\u00e9"])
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

    def test_published_lists_need_their_variables(self):
        for name, (text, refusal, variables, keys) in PUBLISHED.items():
            with self.subTest(name):
                self.assert_refused(refusal, text)
                self.assert_loads(text, *variables, keys=keys)
                untidy = "\ufeff\r\n" + text.replace("\n", " \r\n\r\n").rstrip("\r\n")
                self.assert_loads(untidy, *variables, keys=keys)

    def test_the_wrong_variables(self):
        counts = PUBLISHED["addresses and counts"][0]
        for text, variables, refusal in [
            (counts, "strip=hosts", "not a hosts file.*field"),
            (counts, "strip=comments", "delimiter='tab'"),
            (counts, "field=1", "delimiter='tab'"),
            ("a.example;1,5\n", "field=1", "delimiter=';'"),
            ("a.example # a note\nb.example\n", "field=1", "strip=comments"),
            ("a.example\n", "strip=hosts", "not a hosts file"),
            (
                "0.0.0.0 a.example\nhttp://b.example/\nhttp://c.example/\n",
                "strip=hosts",
                "not a hosts",
            ),
            ("127.0.0.1 localhost\n", "strip=hosts", "no keys"),
            (HOSTS, "strip=comments", "strip=hosts"),
            (HOSTS, "strip=adblock", "not Adblock rules.*strip=hosts"),
            (HOSTS, "field=1", "strip=hosts"),
            (ADBLOCK, "strip=hosts", "strip=adblock"),
            (ADBLOCK, "strip=comments", "strip=adblock"),
            (URLHAUS, "field=link", "field=link .* 4 fields of line 5"),
            (URLHAUS, "field=5", "field=5 .* 4 fields"),
            (URLHAUS, "field=0", "counted from 1"),
            ("url,url\na,b\n", "field=url", "exactly one"),
            ("id;url\n1;b\n", "field=url", "delimiter"),
            ("id,name\n1,ann\n", "field=2", "line 1 .* header.*Set field to the name"),
            ("a\n", "strip=yes", "strip=none, strip=comments"),
            ("a\n", "strip=hosts field=1", "either strip or field"),
            ("a\n", "replace=maybe", "replace=on or replace=off"),
            ("a\n", "delimiter=:", "field is not"),
            ("a\n", "field=1 delimiter=comma", "Set delimiter to tab"),
        ]:
            with self.subTest(text=text[:20], variables=variables):
                self.assert_refused(refusal, text, *variables.split())

    def test_failed_downloads(self):
        for variables in [], ["strip=hosts"], ["strip=adblock"], ["field=1"], ["field=url"]:
            for text, refusal in [
                (PAGE, "line 1 looks like a web page"),
                ("404: Not Found", "error message"),
                ('{\n  "error": "no such key"\n}\n', "JSON"),
                ("", "no keys"),
            ]:
                with self.subTest(text=text[:20], variables=variables):
                    self.assert_refused(refusal, text, *variables)
        self.assert_refused("no keys", "# Only a title\n", "strip=comments")

    def test_lists_that_equal_text_cannot_match(self):
        for text, refusal in [
            ("; A list\n192.0.2.0/24 ; SBL1\n198.51.100.0/24 ; SBL2\n", "line 2 .* network.*cidr"),
            ("#\n192.0.2.7\n192.0.2.8\n2001:DB8::/32\n", "line 4 .* network"),
            ("192.0.2.1-192.0.2.9\n", "network"),
            ("*.ads.example\n", "wildcard"),
            ("address=/ads.example/0.0.0.0\n", "DNS server"),
        ]:
            with self.subTest(text):
                self.assert_refused(refusal, text)
                self.assert_refused(refusal, text, "strip=comments")
        text = "; Networks\n192.0.2.0/24 ; SBL1\n"
        self.assert_loads(text, "field=1", "delimiter=;", keys=["192.0.2.0/24"])

    def test_one_odd_line_far_down(self):
        plain = "".join(f"{i}.example\n" for i in range(20000))
        for line in "# a note", "0.0.0.0 a.example", "||a.example^", "192.0.2.0/24", "a.example,1":
            with self.subTest(line):
                self.assert_refused("line 20001 looks like", plain + line)

    def test_keys_that_need_no_variable(self):
        for keys in (
            [
                "https://a.example/@1,2,3z",
                "http://b.example:8080/a;b,c#top",
                "c.example/?a=1,2|3##x",
            ],
            ["http://192.0.2.7/24", "192.0.2.7/bin.sh", "192.0.2.7:8080"],
            ["https://a.example#a,b", "a.example#c;d"],
            ["2001:db8::1", "::1", "00:11:22:33:44:55"],
            ["user:1:seen", "ann@a.example"],
            ["first key", "second key"],
            ["localhost", *NAMES],
            HASHES,
        ):
            with self.subTest(keys[0]):
                self.assert_loads("\n".join(keys), keys=keys)

    def test_strip_none(self):
        keys = ["domain", "# a", " padded\t", "0.0.0.0 a.example", "||a^", '"a,b"', "<html>"]
        self.assert_loads("\ufeff" + "\r\n\r\n".join(keys), "strip=none", keys=keys)
        self.assert_loads("#a,1\n b,2\n", "strip=none", "field=1", keys=["#a", " b"])

    def test_quoting(self):
        text = io.StringIO()
        csv.writer(text).writerows([["note", "k"], *(['a,"b"\n# c', key] for key in KEYS)])
        self.assert_loads(text.getvalue(), "field=k")

    def test_rows_that_would_lose_keys(self):
        for text, line in [
            ('a.example,1\nb.example,5"\nc.example,7"\n', 2),
            ('a.example,1\nhttp://b.example/"x",2\n', 2),
            ('a.example,1\n\nb.example,"cut off\n', 3),
            ("a.example,1\nhttp://b.example/x,y,2\n", 2),
            ("a.example,1\nb.exa", 2),
            ("A title\na.example,1\n", 2),
        ]:
            with self.subTest(text):
                self.assert_refused(f"line {line} has a stray quote, or not the", text, "field=1")

    def test_a_field_or_delimiter_is_only_text(self):
        name = "it's $(touch ran) `touch ran` \\ :list %s"
        self.assert_loads(f"id,{name}\n1,a\n", f"field={name}", keys=["a"])
        for delimiter in "'\\`$|.^]/":
            with self.subTest(delimiter):
                self.assert_loads(
                    f"1{delimiter}a\n", "field=2", f"delimiter={delimiter}", keys=["a"]
                )
        self.assertFalse((self.directory / "ran").exists())

    def test_fields_from_a_pipe_leave_no_file(self):
        command = ["psql", "-q", "--set=list=/dev/stdin", "--set=filter=piped", "--set=field=url"]
        result = self.run_here(
            [*command, "-f", "load_list.sql"], URLHAUS, TMPDIR=str(self.directory)
        )
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(
            one(self.database, "SELECT bf.mexists('piped', %s::text[])", URLS), [True, True]
        )
        self.assertEqual(os.listdir(self.directory), ["load_list.sql"])

    def test_a_timeout_while_rows_are_written_leaves_no_file(self):
        # This perl makes the script's writer stall, until the server has given up on it.
        perl = self.directory / "perl"
        stall = 'case $2 in "$LIST_WRITE_ROWS") sleep 2;; esac'
        perl.write_text(f'#!/bin/sh\n{stall}\nexec {shutil.which("perl")} "$@"\n')
        perl.chmod(0o755)
        self.assert_refused(
            "statement timeout",
            f"a,{'b' * 1000}\n" * 2000,
            "field=1",
            PATH=f"{self.directory}:{os.environ['PATH']}",
            TMPDIR=str(self.directory),
            PGOPTIONS="-c statement_timeout=1500",
        )
        self.assertCountEqual(os.listdir(self.directory), ["load_list.sql", "list.txt", "perl"])

    def test_the_summary(self):
        keys = [*NAMES, "_a.example", "six.example", "bare.example"]
        summary = self.assert_loads(HOSTS + "\n", "strip=hosts", keys=keys).stdout.splitlines()
        self.assertEqual(summary[1], "Lines: 4 loaded, 9 skipped")
        self.assertEqual(summary[2], 'First keys: "ads.example", "_a.example", "track.example"')
        self.assertIn(r'First keys: "\u001b[2J"', self.load("\x1b[2J\n").stdout)


class Replacing(unittest.TestCase):
    """Each test starts with the filter "Day's list", which holds the key `old`."""

    FILTER = '"Day\'s list"'

    def setUp(self):
        self.database = self.enterContext(use_new_database())
        self.assertEqual(self.replace("old\n", "capacity=50", "error_rate=1e-6"), (0, ""))

    def start(self, text, *variables):
        variables = ("list=/dev/stdin", f"filter={self.FILTER}", "replace=on", *variables)
        command = ["psql", "-Xq", *(f"--set={v}" for v in variables)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        script = ROOT / "examples/load_list.sql"
        psql = self.enterContext(subprocess.Popen([*command, "-f", script], text=True, **pipes))
        with contextlib.suppress(BrokenPipeError), psql.stdin:
            psql.stdin.write(text)
        return psql

    def replace(self, text, *variables):
        psql = self.start(text, *variables)
        return psql.wait(), psql.stderr.read()

    def held(self):
        query = "SELECT array_agg(k) FROM unnest('{old,new}'::text[]) k WHERE bf.exists(%s, k)"
        return one(self.database, query, self.FILTER)

    def parameters(self):
        return self.database.execute("SELECT reserved, error_rate FROM bf.filters").fetchone()

    def test_only_the_keys_change(self):
        self.database.execute(f"GRANT SELECT ON {self.FILTER} TO PUBLIC")
        self.assertEqual(self.replace("1,new\n", "field=2"), (0, ""))
        self.assertEqual((self.held(), self.parameters()), (["new"], (50, 1e-6)))
        granted = "SELECT has_table_privilege('public', %s, 'SELECT')"
        self.assertTrue(one(self.database, granted, self.FILTER))

    def test_size_and_rate(self):
        self.replace("".join(f"{i}\n" for i in range(300)))
        self.assertEqual(self.parameters(), (300, 1e-6))
        self.replace("new\n", "capacity=20", "error_rate=0.01", "AUTOCOMMIT=off")
        self.assertEqual(self.parameters(), (20, 0.01))

    def test_a_bad_download_changes_nothing(self):
        for text, *variables in [
            ("",),
            (PAGE,),
            ("404: Not Found",),
            ("new\n\0",),
            ("# id,url\n", "field=url"),
            ("rank,domain\n", "field=2"),
            ("1,new\n2", "field=2"),
            ("new\n", "strip=hosts"),
            ("new\n", "error_rate=2"),
            ("new\n", "replace=off"),
        ]:
            with self.subTest(text=text, variables=variables):
                self.assertEqual(self.replace(text, *variables)[0], 3)
                self.assertEqual((self.held(), self.parameters()), (["old"], (50, 1e-6)))

    def test_a_table_is_not_replaced(self):
        self.database.execute("CREATE TABLE t AS SELECT 1 AS a")
        self.assertEqual(self.replace("new\n", "filter=t")[0], 3)
        self.assertEqual(one(self.database, "TABLE t"), 1)

    def test_cancelled_and_retried(self):
        waiting = "SELECT min(pid) FROM pg_locks WHERE NOT granted"
        with psycopg.connect() as adder:
            # The replacement waits for this transaction, and so can be caught in its last step.
            adder.execute("SELECT bf.add(%s, 'other'::text)", [self.FILTER])
            psql = self.start("new\n")
            while (pid := one(self.database, waiting)) is None and psql.poll() is None:
                time.sleep(0.01)
            self.assertEqual(self.held(), ["old"])
            self.database.execute("SELECT pg_cancel_backend(%s)", [pid])
            self.assertEqual(psql.wait(), 3)
        self.assertEqual(self.held(), ["old"])
        self.assertEqual((self.replace("new\n"), self.held()), ((0, ""), ["new"]))
