# Targets that need no installed extension. docs/development.md describes them.

.PHONY: psql bench test test-unit test-regress test-isolation test-tap format lint

export PG_CONFIG

psql:
	@scripts/setup server
	@scripts/with-server psql

PARTS = $(filter-out harness,$(basename $(notdir $(sort $(wildcard bench/*.py)))))

bench:
	@scripts/setup bench
	@for part in $(PARTS); do scripts/with-server python3 bench/$$part.py || exit; done

test:
	@scripts/setup test
	@$(MAKE) --no-print-directory -j1 test-unit test-regress test-isolation test-tap

test-regress:
	@scripts/run-regress regress $(REGRESS)

ISOLATION_TESTS = $(basename $(notdir $(sort $(wildcard test/specs/*.spec))))

test-isolation:
	@scripts/run-regress isolation $(ISOLATION_TESTS)

PROVE_TESTS = $(sort $(wildcard test/t/*.pl))

test-tap:
	@scripts/run-tap $(PROVE_FLAGS) $(PROVE_TESTS)

test-unit:
	@$(MAKE) -s -f test/unit/Makefile VARIANT=plain
	@$(MAKE) -s -f test/unit/Makefile VARIANT=sanitized

format:
	@scripts/lint --fix

lint:
	@scripts/setup lint
	@scripts/lint
