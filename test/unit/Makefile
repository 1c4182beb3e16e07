# Builds and runs the unit tests, without PostgreSQL's headers. Run it from the top directory.

VARIANT = plain
UNIT = $(basename $(notdir $(sort $(wildcard test/unit/test_*.c))))

BUILD = build/unit-$(VARIANT)
LIBRARY = $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/core/*.c src/formats/*.c))
PROGRAMS = $(UNIT:%=$(BUILD)/test/unit/%)

CPPFLAGS = -Isrc -MMD -MP
CFLAGS = -g -O2 -Wall -Wextra -Wmissing-prototypes -ffp-contract=off $(COPT)
LDLIBS = -lm -lmurmurhash -lcrypto

ifeq ($(VARIANT),sanitized)
CFLAGS += -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
endif

.PHONY: run
run: $(PROGRAMS)
	@echo "Unit tests, $(VARIANT)"
	prove $(PROVE_FLAGS) --exec '' $^

$(PROGRAMS): %: %.o $(LIBRARY)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(wildcard $(LIBRARY:.o=.d) $(PROGRAMS:=.d))
