/*
 * Adds keys to a value. Every error is raised before the first cell changes, because PL/pgSQL may
 * hand us a variable's own value and go on using it after the error.
 */
#include "postgres.h"

#include "value/adder.h"

#include "core/kinds/native.h"
#include "core/stats.h"
#include "formats/parquet_type.h"
#include "report.h"
#include "utils/guc.h"

void
bf_require_ability(const BfFilter *filter, BfAbility ability, const char *action)
{
	BfError error;

	if (!bf_check_ability(filter, ability, action, &error))
		bf_raise(&error);
}

/* Returns the key's hash and bytes, and leaves its family in the reader. */
BF_INLINE BfKey
read_key(BfFilter *filter, BfKeyReader *reader, Datum datum)
{
	if (unlikely(!bf_kind_has(filter, BF_CAN_ADD)))
		bf_require_ability(filter, BF_CAN_ADD, "add a key to");
	bf_key_reader_set_filter(reader, filter);

	BfBytes bytes = bf_read_key_to_add(reader, datum);

	/* Another system's hash depends on the family, which its first key may have to supply. */
	if (filter->kind->foreign)
		filter->family = reader->family;
	return bf_make_key(filter, bytes);
}

/*
 * Accounts for a key. If the value is a list, the key waits to be merged, and we return false.
 * Otherwise the value now has arrays, and the caller must add the key to them.
 */
BF_INLINE bool
admit(BfValue *value, BfFamily family, BfHash hash)
{
	bool is_deferred = value->filter.form != BF_FORM_ARRAYS && bf_value_defer_key(value, hash);

	value->filter.family = family;
	value->unchecked_adds--;
	return !is_deferred;
}

static void
add_with_growth(BfValue *value, const BfKey *key, bool is_new)
{
	BfLayer next;
	BfError error;
	BfFit fit;

	while ((fit = bf_filter_add(&value->filter, is_new, key, &next, &error)) == BF_MUST_GROW)
		bf_value_grow(value, &next);
	if (fit == BF_FULL)
		bf_raise(&error);
}

void
bf_value_add(BfValue *value, BfKeyReader *reader, Datum key)
{
	BfKey hashed = read_key(&value->filter, reader, key);

	if (admit(value, reader->family, hashed.hash))
		add_with_growth(value, &hashed, false);
}

void
bf_value_add_hash(BfValue *value, BfFamily family, BfHash hash)
{
	bf_value_will_change(value);
	if (admit(value, family, hash))
		add_with_growth(value, &(BfKey){.hash = hash}, false);
}

void
bf_adder_init(BfAdder *adder, BfValue *value)
{
	/* A kind that counts its keys must first learn which are new. */
	BfWork work = bf_kind_has(&value->filter, BF_COUNTS_KEYS) ? BF_TEST_MEMBERS : BF_SET_KEYS;

	*adder = (BfAdder){value, {.work = work}};
}

static inline void
finish_key(BfAdder *adder, BfOutcome outcome)
{
	if (adder->pipeline.work != BF_SET_KEYS && !outcome.found)
		add_with_growth(adder->value, &(BfKey){.hash = outcome.hash}, true);
}

void
bf_adder_add_slowly(BfAdder *adder, BfKeyReader *reader, Datum key)
{
	const BfFilter *filter = &adder->value->filter;
	BfKey hashed = read_key(&adder->value->filter, reader, key);
	BfOutcome outcome;

	if (!admit(adder->value, reader->family, hashed.hash))
		return;
	if (unlikely(!bf_kind_has(filter, BF_CAN_PIPELINE)))
		add_with_growth(adder->value, &hashed, false);
	else if (bf_pipeline_push(&adder->pipeline, filter, hashed.hash, &outcome))
		finish_key(adder, outcome);
}

void
bf_adder_flush(BfAdder *adder)
{
	BfOutcome outcome;

	bf_value_will_change(adder->value);
	while (bf_pipeline_drain(&adder->pipeline, &adder->value->filter, &outcome))
		finish_key(adder, outcome);
}

void
bf_refuse_null_filter(void)
{
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("cannot add to a NULL filter, because the key would be lost"),
			errhint("Start from an empty one, as in coalesce(f, bf_create_scalable())."));
	pg_unreachable();
}

/*
 * A fixed filter stores no count, so only its set cells show that it is overfull. After counting
 * them, we know how many more keys certainly fit, and do not count again until those are added.
 */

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
