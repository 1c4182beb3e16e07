/* A named filter as a whole: bf.card, bf.info, bf.get and bf.merge. */
#include "postgres.h"

#include "named/contents.h"

#include "access/relation.h"
#include "core/bits.h"
#include "core/merge.h"
#include "core/native.h"
#include "core/sizing.h"
#include "miscadmin.h"
#include "named/open.h"
#include "named/compat.h"
#include "named/table_am.h"
#include "pg/info.h"
#include "pg/report.h"
#include "pg/value.h"
#include "utils/acl.h"

#include <math.h>

/* A copy whose layers have counts: older ones are full, and the newest has `newest_count`. */
static BfFilter
with_counts(const BfLayout *layout, uint64 newest_count)
{
	BfFilter filter = layout->filter;
	size_t size = filter.layer_count * sizeof(BfLayer);

	filter.layers = memcpy(palloc(size), layout->filter.layers, size);
	for (int i = 0; i < filter.layer_count; i++)
		filter.layers[i].count = filter.layers[i].capacity;
	bf_newest_layer(&filter)->count = newest_count;
	return filter;
}

static uint64
new_keys(const BfNamed *named)
{
	return named->layout.tally.sealed_keys + named->layout.tally.keys;
}

PG_FUNCTION_INFO_V1(bf_named_card);

Datum
bf_named_card(PG_FUNCTION_ARGS)
{
	BfNamed *named = bf_open(PG_GETARG_TEXT_PP(0), BF_TO_READ, NULL);

	if (named == NULL)
		PG_RETURN_INT64(0);
	bf_close(named);
	PG_RETURN_INT64((int64) new_keys(named));
}

static Datum
info_row(FunctionCallInfo fcinfo, const BfNamed *named)
{
	const BfLayout *layout = &named->layout;
	BfFilter filter = with_counts(layout, bf_tally_used(&layout->tally));
	BfStats stats = bf_expected_stats(&filter);

	stats.cardinality = (double) new_keys(named);
	return bf_info_row(fcinfo, &filter, &stats, (uint64) bf_page_count(layout) * BLCKSZ);
}

PG_FUNCTION_INFO_V1(bf_named_info);

Datum
bf_named_info(PG_FUNCTION_ARGS)
{
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_READ);

	bf_close(named);
	return info_row(fcinfo, named);
}

PG_FUNCTION_INFO_V1(bf_named_try_info);

/* For the view, which one broken or vanishing filter must not break. */
Datum
bf_named_try_info(PG_FUNCTION_ARGS)
{
	Oid id = PG_GETARG_OID(0);
	bool is_missing = false;

	if (pg_class_aclcheck_ext(id, GetUserId(), ACL_SELECT, &is_missing) != ACLCHECK_OK)
		PG_RETURN_NULL();

	Relation relation = try_relation_open(id, AccessShareLock);

	if (relation == NULL)
		PG_RETURN_NULL();

	BfNamed *named = bf_named_create(relation);
	BfError error;
	bool is_ready = bf_is_filter(relation) && bf_storage_is_reachable(relation) &&
					!bf_has_row_security(relation) && bf_header_try_read(named, &error) &&
					named->layout.status == BF_STATUS_READY;

	/* There may be more filters than room for locks. */
	relation_close(relation, AccessShareLock);
	if (!is_ready)
		PG_RETURN_NULL();
	return info_row(fcinfo, named);
}

void
bf_named_catch_up_tally(BfNamed *named)
{
	BfLayout *layout = &named->layout;
	BfNamed *now = bf_named_create(named->relation);

	bf_header_refresh(now);
	if (now->layout.filter.layer_count == layout->filter.layer_count)
		layout->tally = now->layout.tally;
	else
		layout->tally = (BfTally){.sealed_keys = layout->tally.sealed_keys,
								  .keys = bf_newest_layer(&layout->filter)->capacity};
	bf_named_free(now);
}

static void
copy_layer(BfNamed *named, int index, const BfLayer *layer)
{
	size_t size = bf_block_size(layer);
	uint8 block[BF_MAX_BLOCK_SIZE];

	for (uint64 i = 0; i < bf_block_count(layer); i++)
	{
		size_t used =
			bf_page_copy(named->relation, named->layout.first_page[index] + i, NULL, block);

		if (used < size)
			memset(block + used, 0, size - used);
		memcpy(layer->data + i * size, block, size);
	}
}

/* Gives the filter, a copy of the header's, arrays in the value that is returned. */
static Datum
copy_keys(BfNamed *named, BfFilter *filter)
{
	struct varlena *flat = bf_flat_begin(filter);

	for (int i = 0; i < filter->layer_count; i++)
		copy_layer(named, i, &filter->layers[i]);
	if (filter->expansion != 0)
	{
		bf_named_catch_up_tally(named);
		bf_newest_layer(filter)->count = bf_tally_used(&named->layout.tally);
	}
	return bf_flat_finish(filter, flat);
}

PG_FUNCTION_INFO_V1(bf_named_get);

Datum
bf_named_get(PG_FUNCTION_ARGS)
{
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_READ);
	BfFilter filter = with_counts(&named->layout, 0);

	if (bf_full_size(&filter) > BF_MAX_VALUE_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("filter \"%s\" has %llu bytes, and a value can have %llu",
					   RelationGetRelationName(named->relation),
					   (unsigned long long) bf_full_size(&filter),
					   (unsigned long long) BF_MAX_VALUE_SIZE),
				errhint("Probe it with bf.exists, or copy it with pg_dump."));

	Datum value = filter.family != BF_FAMILY_NONE ? copy_keys(named, &filter) : (Datum) 0;

	bf_close(named);
	if (!bf_filter_is_empty(&filter))
		return value;

	/* An empty value has one form, even if the header counts keys that a crash has cut off. */
	bf_layout_forget_keys(&named->layout);
	return bf_flat_datum(&named->layout.filter);
}

static uint64
estimate_keys(const BfLayer *layer, uint64 set_bits)
{
	return (uint64) round(bf_estimate_keys(layer, (double) set_bits));
}

void
bf_named_recount(BfNamed *named)
{
	BfLayout *layout = &named->layout;
	uint8 block[BF_MAX_BLOCK_SIZE];
	uint64 set_bits = 0;

	for (BlockNumber page = layout->first_page[0]; page < bf_page_count(layout); page++)
		set_bits += bf_bits_count(block, bf_page_copy(named->relation, page, NULL, block));

	uint64 estimate = estimate_keys(layout->filter.layers, set_bits);
	Buffer header = bf_tally_lock(named);

	layout->tally.keys = Max(layout->tally.keys, estimate);
	layout->tally.claimed = 0;
	bf_tally_store(named, header);
}

/* Says whether that set a bit. */
static bool
unite_layers(BfNamed *named, const BfFilter *value)
{
	bool changed = false;

	for (int i = 0; i < value->layer_count; i++)
	{
		const BfLayer *layer = &value->layers[i];
		size_t size = bf_block_size(layer);

		for (uint64 block = 0; block < bf_block_count(layer); block++)
			changed |= bf_page_unite(named->relation, named->layout.first_page[i] + block,
									 (BfBytes){layer->data + block * size, size}, false);
	}
	return changed;
}

static uint64
keys_in_layer(const BfFilter *value, const BfLayer *layer)
{
	uint64 set_bits = bf_layer_set_cells(value, layer);

	/* A value's count may be anything, but no layer has more new keys than bits set. */
	return value->expansion != 0 ? Min(layer->count, set_bits) : estimate_keys(layer, set_bits);
}

static BfNamed *
create_from_value(const RangeVar *name, const BfFilter *value)
{
	if (value->kind != &bf_fixed_kind && value->kind != &bf_scalable_kind)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot make a named filter from a %s filter", value->kind->name),
				value->kind == &bf_counting_kind ? errhint("Pass it through bf_flatten.") : 0);

	BfNamed *named = bf_create_named_like(name, value, false);
	BfTally *tally = &named->layout.tally;

	if (!bf_has_arrays(value))
		return named;
	unite_layers(named, value);
	for (int i = 0; i < value->layer_count; i++)
	{
		tally->sealed_keys += tally->keys;
		tally->keys = keys_in_layer(value, &value->layers[i]);
	}
	bf_header_write(named);
	return named;
}

static void
check_mergeable(const BfNamed *named, const BfFilter *value)
{
	BfFilter filter = named->layout.filter;
	BfError error;

	if (filter.expansion != 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot merge into scaling filter \"%s\"",
				   RelationGetRelationName(named->relation)),
			errdetail("Its layers would overfill, and the error rate would not be kept."),
			errhint("Merge into a new name, or into a filter reserved with nonscaling => true."));
	if (filter.family == BF_FAMILY_NONE)
		filter.family = value->family;
	if (!bf_check_mergeable(&filter, value, BF_UNION, &error))
		bf_raise(&error);
}

static void
set_claimed(BfNamed *named, uint64 claimed)
{
	Buffer header = bf_tally_lock(named);

	named->layout.tally.claimed = claimed;
	bf_tally_store(named, header);
}

static void
warn_if_overfull(const BfNamed *named)
{
	const BfLayer *layer = named->layout.filter.layers;
	double keys = (double) named->layout.tally.keys;
	double rate = bf_lanes_rate(layer, keys);

	/* The count is an estimate, so it must be past the capacity by more than chance. */
	if (rate > Min(2 * layer->error_rate, (1 + layer->error_rate) / 2) &&
		keys > layer->capacity + 4 * sqrt(keys))
		ereport(WARNING, errmsg("filter \"%s\" is overfull: its error rate is about %.2g, not %g",
								RelationGetRelationName(named->relation), rate, layer->error_rate));
}

static void
merge_value(BfNamed *named, const BfFilter *value)
{
	check_mergeable(named, value);
	bf_header_set_family(named, value->family);
	bf_lock_layout(named, ExclusiveLock);

	/* Should the union be cut short, the value's keys stay claimed. */
	uint64 claimed = named->layout.tally.claimed;

	set_claimed(named, claimed + keys_in_layer(value, value->layers));
	if (unite_layers(named, value) || claimed > 0)
		bf_named_recount(named);
	else
		set_claimed(named, 0);
	bf_unlock_layout(named, ExclusiveLock);
}

PG_FUNCTION_INFO_V1(bf_named_merge);

Datum
bf_named_merge(PG_FUNCTION_ARGS)
{
	RangeVar *name = bf_parse_name(bf_name_argument(fcinfo));

	/* Like a union, this skips NULL. */
	if (PG_ARGISNULL(1))
		PG_RETURN_VOID();

	Relation relation = bf_open_or_reserve_name(name, BF_TO_ADD);
	const BfFilter *value = bf_filter_of(PG_GETARG_DATUM(1));
	BfNamed *named = relation != NULL ? bf_named_create(relation) : create_from_value(name, value);

	bf_header_refresh(named);
	if (!bf_filter_is_empty(value))
	{
		if (relation != NULL)
			merge_value(named, value);
		if (value->expansion == 0)
			warn_if_overfull(named);
	}
	bf_close(named);
	PG_RETURN_VOID();
}
