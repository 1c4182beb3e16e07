/*
 * A fixed filter stores no count, so only its set cells show that it is overfull. After counting
 * them, we know how many more keys certainly fit, and do not count again until those are added.
 */
#include "postgres.h"

#include "value/overfull.h"

#include "core/kinds/native.h"
#include "formats/parquet_type.h"
#include "core/stats.h"
#include "utils/guc.h"

/*
 * Counting the set cells reads the whole filter. When a filter is nearly overfull, we space the
 * counts so that they read no more than this many bytes for each key added.
 */
#define BYTES_COUNTED_PER_ADD 4096

bool bf_allow_overfull = false;

void
bf_define_overfull_setting(void)
{
	DefineCustomBoolVariable("bloomfilter.allow_overfull",
							 "Lets adds and unions take a filter past its error rate.",
							 "Otherwise they are errors.", &bf_allow_overfull, bf_allow_overfull,
							 PGC_USERSET, 0, NULL, NULL, NULL);
}

/* Runs inside ereport(). */
static int
describe_overfull(const BfFilter *filter)
{
	BfStats stats = bf_filter_stats(filter);
	BfLayer limits = bf_requested_layer(filter);

	errmsg("bloomfilter would be overfull: its error rate would be about %.2g, not the %.*g %s",
		   stats.current_error_rate, filter->capacity == 0 ? 2 : 6, limits.error_rate,
		   filter->capacity == 0 ? "or less that its size suits" : "asked for");
	if (filter->capacity == 0)
		return errdetail("A %s filter records no capacity, so its bits and hashes decide.",
						 filter->kind->name);
	return errdetail("This %s filter has a capacity of " UINT64_FORMAT
					 ", and would hold %s %.0f keys.",
					 filter->kind->name, (uint64) filter->capacity,
					 stats.saturated ? "over" : "about", stats.cardinality);
}

void
bf_refuse_if_overfull(BfValue *value, bool is_union)
{
	/* A stand-in for a Parquet filter promises no error rate. */
	if (value->unchecked_adds >= 0 || bf_allow_overfull ||
		bf_is_stand_in_family(value->filter.family))
		return;

	const BfFilter *filter = bf_value_settle(value);
	int64 headroom = bf_filter_headroom(filter);

	if (headroom < 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), describe_overfull(filter),
				errhint("%s If you only count the keys, or are restoring a dump, set "
						"bloomfilter.allow_overfull to on.",
						is_union ? "Rebuild each filter with the capacity of the whole union."
						: filter->kind == &bf_fixed_kind
							? "Rebuild it with a larger capacity, with bf_agg(key), which sizes "
							  "it, or with bf_create_scalable, which grows."
							: "Rebuild it with a larger capacity."));
	value->unchecked_adds =
		Max(headroom, (int64) (bf_filter_data_size(filter) / BYTES_COUNTED_PER_ADD));
}
