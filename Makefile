EXTENSION = bloomfilter
EXTVERSION = 1.0.0
ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

MODULE_big = bloomfilter
OBJS = $(patsubst $(ROOT)/%.c,%.o,$(sort $(wildcard $(ROOT)/src/*.c $(ROOT)/src/*/*.c)))
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql

REGRESS = $(basename $(notdir $(sort $(wildcard $(ROOT)/expected/*.out))))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale

PG_CPPFLAGS = -I$(ROOT)/src
# A fused multiply-add rounds differently, and sizes must agree on every machine.
PG_CFLAGS = -ffp-contract=off -Wno-declaration-after-statement
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard $(ROOT)/src/*/*.h)

$(DATA_built): $(sort $(wildcard $(ROOT)/sql/install/*.sql))
	@mkdir -p $(@D)
	cat $^ > $@
