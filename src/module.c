/* Sets the library up when a session loads it: CPU kernels, settings and hooks. */
#include "postgres.h"

#include "core/cpu.h"
#include "fmgr.h"
#include "index/keys/method.h"
#include "named/lookup/missing.h"
#include "pg/value/cache.h"
#include "pg/value/overfull.h"
#include "pg/compat.h"
#include "pg/functions/exchange.h"
#include "pg/aggregates/hash_set.h"
#include "scan/scan.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	bf_choose_kernels(true);
	bf_install_digester();
	bf_define_cache_setting();
	bf_define_hash_set_setting();
	bf_define_overfull_setting();
	bf_define_strict_names_setting();
	bf_keys_init();
	bf_scan_init();
	MarkGUCPrefixReserved("bloomfilter");
}
