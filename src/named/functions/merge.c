/* bf.merge, which ORs a value into a named filter, or makes a named filter from it. */
#include "postgres.h"

#include "core/kinds/native.h"
#include "core/merge.h"
#include "core/stats.h"
#include "named/functions/open.h"
#include "shard/routing.h"
#include "named/filter.h"
#include "named/generation.h"
#include "named/layers/room.h"
#include "report.h"
#include "value/value.h"
#include "utils/rel.h"

/* ORs a layer of the value into the generation that is being built. Returns whether it sets a bit.
 */
static bool
unite_layer(BfNamed *named, const BfFilter *value, int number)
{
	const BfLayer *layer = &value->layers[number];
	size_t size = bf_block_size(layer);
	bool sets_bit = false;

	for (uint64 block = 0; block < bf_block_count(layer); block++)
		sets_bit |= bf_page_unite(named->relation, named->header.first_page[number] + block,
								  (BfBytes){layer->data + block * size, size},
								  named->log_later ? BF_UNITE_UNLOGGED : BF_UNITE_LOGGED);
	return sets_bit;
}

/* The filter is new, and has the value's parameters. */
static void
copy_scalable_value(BfNamed *named, const BfFilter *value)
{
	BfHeader header = {.status = BF_STATUS_READY, .traits = named->header.traits, .filter = *value};

	header.traits.holds_intersection = value->is_intersection;
	for (int i = 0; i < value->layer_count; i++)
	{
		/* A value's count may be anything, but no layer has more new keys than bits set. */
		header.tally.sealed_keys += header.tally.keys;
		header.tally.keys =
			Min(value->layers[i].count, bf_layer_set_cells(value, &value->layers[i]));
	}
	/* A layer whose count is 0 passes for empty, and so would lose its bits to the next load. */
	header.tally.keys =
		Max(header.tally.keys, bf_layer_set_cells(value, bf_newest_layer(value)) > 0);
	bf_generation_begin(named, &header);
	for (int i = 0; i < value->layer_count; i++)
		unite_layer(named, value, i);
}

/* Runs inside ereport(), for a value whose kind a named filter cannot have. */
static int
hint_at_conversion(const BfFilter *value)
{
	if (value->kind == &bf_counting_kind)
		return errhint("Pass it through bf_flatten.");
	return errhint("%sKeep it in a bloomfilter column and probe it with bf_contains, or add its "
				   "original keys with bf.load.",
				   value->kind->foreign ? "Its hash is another system's. " : "");
}

static BfNamed *
create_for_value(const RangeVar *name, const BfFilter *value)
{
	if (value->kind != &bf_fixed_kind && value->kind != &bf_scalable_kind)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot make a named filter from a %s filter", value->kind->name),
				hint_at_conversion(value));

	BfFilter first_layer = *value;

	first_layer.layer_count = 1;
	first_layer.family = bf_filter_is_empty(value) ? value->family : BF_FAMILY_NONE;
	first_layer.is_intersection = false;
	return bf_create_filter_like(name, &first_layer, bf_default_options.traits, false);
}

static void
check_mergeable(const BfNamed *named, const BfFilter *value)
{
	BfFilter filter = named->header.filter;
	BfError error;

	if (value->kind != &bf_fixed_kind && value->kind != &bf_scalable_kind)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot merge a %s filter into a named filter", value->kind->name),
				hint_at_conversion(value));
	if (named->header.ttl > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot merge into expiring filter \"%s\"",
					   RelationGetRelationName(named->relation)),
				errdetail("A value has only bits, which have no age."),
				errhint("Add the keys themselves, with bf.madd or bf.load."));
	if (!bf_is_non_scaling(&named->header))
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
unite_fixed_value(BfNamed *named, const BfFilter *value)
{
	bf_lock_writers(named, ExclusiveLock);
	bf_header_refresh(named);
	check_mergeable(named, value);
	bf_generation_begin(named, NULL);
	bf_record_family(named, value->family);
	/* A union that sets no bit leaves the count exact. */
	if (unite_layer(named, value, 0))
		bf_count_union(named, bf_named_count(named));
	if (value->is_intersection)
	{
		BfTraits traits = named->header.traits;

		traits.holds_intersection = true;
		bf_record_traits(named, traits);
	}
}

PG_FUNCTION_INFO_V1(bf_named_merge);

Datum
bf_named_merge(PG_FUNCTION_ARGS)
{
	RangeVar *name = bf_parse_name(bf_name_argument(fcinfo));

	/* As in a union, a NULL filter is skipped. */
	if (PG_ARGISNULL(1))
		PG_RETURN_VOID();

	Relation relation = bf_open_or_reserve_name(name, BF_TO_ADD);
	const BfFilter *value = bf_detoast_arrays(PG_GETARG_DATUM(1));
	BfNamed *named = relation != NULL ? bf_named_handle(relation) : create_for_value(name, value);

	bf_header_refresh(named);
	bf_check_merge_target(named, value->family);
	if (!bf_filter_is_empty(value))
	{
		if (relation == NULL && value->kind == &bf_scalable_kind)
			copy_scalable_value(named, value);
		else
			unite_fixed_value(named, value);
		bf_generation_finish(named, NULL);
	}
	bf_close_named(named);
	PG_RETURN_VOID();
}
