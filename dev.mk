# Targets that need no installed extension. docs/dev/development.md describes them.

.PHONY: demo psql bench bench-blacklist test test-unit test-regress test-isolation test-tap \
	test-sanitized test-generic-wal test-drivers test-python test-interop fuzz test-cross \
	test-upgrade test-all format lint dist

export PG_CONFIG

# Make would otherwise expand a dollar sign in the name of the file or the field.
override KEYS := $(value KEYS)
override field := $(value field)
override delimiter := $(value delimiter)
export KEYS field delimiter

demo:
	@scripts/setup server
	@scripts/with-server scripts/demo/run "$$KEYS"

psql:
	@scripts/setup server
	@scripts/with-server psql

PARTS = $(filter-out harness blacklist,$(basename $(notdir $(sort $(wildcard bench/*.py)))))

bench:
	@scripts/setup bench
	@for part in $(PARTS); do scripts/with-server python3 bench/$$part.py || exit; done

N = 100000000

bench-blacklist:
	@scripts/setup server
	@PG_INCLUDEDIR=$$($(PG_CONFIG) --includedir-server) \
	scripts/with-server python3 bench/blacklist.py $(N) $(MEMORY_MB)

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

# PGXS empties PROVE_FLAGS, so the number of jobs reaches test-tap in a variable of its own.
test:
	@scripts/setup test
	@TAP_JOBS=$(JOBS) scripts/run-suites test-tap test-unit test-regress test-isolation

test-regress:
	@scripts/run-regress regress $(REGRESS)

ISOLATION_TESTS = $(basename $(notdir $(sort $(wildcard test/specs/*.spec))))

test-isolation:
	@BF_SETTINGS='max_prepared_transactions = 2' scripts/run-regress isolation $(ISOLATION_TESTS)

PROVE_TESTS = $(sort $(wildcard test/t/*.pl))

test-tap:
	@scripts/run-tap $(TAP_JOBS:%=-j%) $(PROVE_FLAGS) $(PROVE_TESTS)

test-unit:
	@$(MAKE) -s -f test/unit/Makefile VARIANT=plain
	@$(MAKE) -s -f test/unit/Makefile VARIANT=sanitized

test-sanitized:
	@scripts/run-sanitized $(REGRESS)

# Named filters with PostgreSQL's own GenericXLog, which they would use on a version after 19.
test-generic-wal:
	@COPT='$(COPT) -DASSEMBLE_RECORDS=0' BF_BUILD=generic-wal \
	scripts/run-tap $(PROVE_FLAGS) $(addprefix test/t/named_,one_winner.pl crash.pl standby.pl)

test-drivers:
	@scripts/setup drivers
	@scripts/run-drivers $(PROVE_FLAGS)

test-python:
	@scripts/setup python
	@scripts/run-python $(PYTHON_TESTS)

test-interop:
	@scripts/setup interop
	@scripts/run-interop

fuzz:
	@scripts/setup fuzz
	@$(MAKE) -s -f test/fuzz/Makefile

test-cross:
	@scripts/setup cross
	@$(MAKE) -s -f test/unit/Makefile VARIANT=aarch64
	@$(MAKE) -s -f test/unit/Makefile VARIANT=s390x

MAJORS = 14 15 16 17 18
# These versions skip the TAP and driver tests, which take most of the time.
QUICK_MAJORS ?=

test-upgrade:
	@old=$$(scripts/pg-config-for $(firstword $(MAJORS))) && \
	new=$$(scripts/pg-config-for $(lastword $(MAJORS))) && \
	OLD_PG_CONFIG=$$old PG_CONFIG=$$new scripts/run-tap $(PROVE_FLAGS) test/versions/upgrade.pl

test-all:
	@scripts/setup drivers cross
	@COPT=-Werror scripts/run-suites $(MAJORS:%=test-on-%) $(if $(word 2,$(MAJORS)),test-upgrade) \
		test-generic-wal test-unit test-cross $(EXTRA_SUITES)

test-on-%:
	@pg_config=$$(scripts/pg-config-for $*) && \
	$(MAKE) -k PG_CONFIG=$$pg_config test-regress test-isolation \
		$(if $(filter $*,$(QUICK_MAJORS)),,test-tap test-drivers)

format:
	@scripts/lint --fix

lint:
	@scripts/setup lint
	@scripts/lint

DIST = $(EXTENSION)-$(EXTVERSION)

dist:
	@mkdir -p build
	git archive --format=zip --prefix=$(DIST)/ --output=build/$(DIST).zip HEAD
