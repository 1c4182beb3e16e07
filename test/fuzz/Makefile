# Builds and runs the libFuzzer targets, under ASan and UBSan. Run it from the top directory.
# There is one target for each importer, and one for each test/fuzz/fuzz_NAME.c.

FORMATS = guava spark parquet pybloom pybloom4 redis
OTHERS = $(patsubst test/fuzz/fuzz_%.c,%,$(wildcard test/fuzz/fuzz_*.c))
FUZZ = $(OTHERS) $(FORMATS)

BUILD = build/fuzz
LIBRARY = $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/core/*.c src/core/*/*.c src/formats/*.c) \
	src/named/layers/header_format.c src/named/table/row_format.c src/named/layers/growth.c \
	test/fuzz/exercise.c)

# Without FUZZ_SECONDS a run is short, and starts from the seeds alone with a fixed random seed.
ifdef FUZZ_SECONDS
CORPORA = $(BUILD)/kept
EFFORT = -max_total_time=$(FUZZ_SECONDS)
else
CORPORA = $(BUILD)/short
EFFORT = -runs=20000 -seed=1
endif

CC = clang
CPPFLAGS = -Isrc -MMD -MP
SANITIZERS = address,undefined
CFLAGS = -g -O1 -Wall -ffp-contract=off -fno-sanitize-recover=all

.PHONY: run corpora $(FUZZ:%=run-%)
run: $(FUZZ:%=run-%)

$(FUZZ:%=run-%): run-%: $(BUILD)/fuzz_% corpora
	mkdir -p $(CORPORA)/$*
	$< $(EFFORT) -max_len=20000 -timeout=20 -malloc_limit_mb=64 -artifact_prefix=$(BUILD)/$*- \
		$(CORPORA)/$* 2>$(BUILD)/$*.log || { tail -n 40 $(BUILD)/$*.log; exit 1; }
	echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

corpora: $(BUILD)/seeds
	rm -rf $(BUILD)/short
	mkdir -p $(CORPORA)
	cd $(CORPORA) && ../seeds
	mkdir -p $(CORPORA)/parquet_file
	cp test/vectors/parquet_files/*.parquet $(CORPORA)/parquet_file

$(BUILD)/seeds: $(BUILD)/test/fuzz/seeds.o $(LIBRARY)
	$(CC) -fsanitize=fuzzer-no-link,$(SANITIZERS) -o $@ $^ -lm

$(BUILD)/fuzz_%: $(BUILD)/test/fuzz/fuzz_%.o $(LIBRARY)
	$(CC) -fsanitize=fuzzer,$(SANITIZERS) -o $@ $^ -lm

COMPILE = mkdir -p $(@D) && $(CC) $(CPPFLAGS) $(CFLAGS) -fsanitize=fuzzer-no-link,$(SANITIZERS) -c

$(FORMATS:%=$(BUILD)/test/fuzz/fuzz_%.o): $(BUILD)/test/fuzz/fuzz_%.o: test/fuzz/import.c
	$(COMPILE) -DFORMAT=bf_$*_format -o $@ $<

$(BUILD)/%.o: %.c
	$(COMPILE) -o $@ $<

.SECONDARY:
-include $(wildcard $(LIBRARY:.o=.d) $(BUILD)/test/fuzz/*.d)
