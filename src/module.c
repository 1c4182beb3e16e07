/* Sets the library up when a session loads it: CPU kernels, settings and hooks. */
#include "postgres.h"

#include "core/cpu.h"
#include "fmgr.h"
#include "keys_index/method.h"
#include "named/functions/open.h"
#include "value/cache.h"
#include "value/overfull.h"
#include "compat.h"
#include "value/functions/exchange.h"
#include "aggregates/hash_set.h"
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
