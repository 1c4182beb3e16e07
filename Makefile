EXTENSION = bloomfilter
EXTVERSION = 2.0.0
ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

MODULE_big = bloomfilter
OBJS = $(patsubst $(ROOT)/%.c,%.o,$(sort $(wildcard $(addprefix $(ROOT)/src/,*.c */*.c */*/*.c))))
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql
DATA = $(patsubst $(ROOT)/%,%,$(wildcard $(ROOT)/sql/extension/$(EXTENSION)--*.sql))
EXTRA_CLEAN = $(OBJS:.o=.d)

REGRESS = $(filter-out %_1,$(basename $(notdir $(sort $(wildcard $(ROOT)/expected/*.out)))))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale

# A fused multiply-add rounds differently, and sizes must agree on every machine.
PG_CPPFLAGS = -I$(ROOT)/src
# Pairing the halves of a hash into one vector stalls on the stores that made them.
PG_CFLAGS = -ffp-contract=off -fno-tree-slp-vectorize -Wno-declaration-after-statement -MMD -MP
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifneq ($(PGXS),)
include $(PGXS)
else
all install installcheck:
	$(error PostgreSQL's development files were not found by "$(PG_CONFIG)". \
		Install them, set PG_CONFIG, or run "make demo")
endif

# A build in another directory takes only sources from the tree, never its objects.
VPATH =
vpath %.c $(ROOT)
vpath %.control $(ROOT)

.PHONY: object-directories
$(OBJS): | object-directories
object-directories:
	@mkdir -p $(sort $(dir $(OBJS)))

-include $(wildcard $(OBJS:.o=.d))

$(DATA_built): $(sort $(wildcard $(ROOT)/sql/extension/[0-9]*.sql))
	@mkdir -p $(@D)
	cat $^ </dev/null >$@

include $(ROOT)/dev.mk
