/* bf.merge, which ORs a value into a named filter, or makes a named filter from it. */
#include "postgres.h"

#include "core/kinds/native.h"
#include "core/merge.h"
#include "core/stats.h"
#include "named/functions/open.h"
#include "shard/routing.h"
#include "named/layers/growth.h"
#include "named/layers/room.h"
#include "report.h"
#include "value/value.h"
#include "utils/rel.h"

/* The filter is new, and was made with the value's layers. */
static void
copy_scalable_value(BfNamed *named, const BfFilter *value)
{
	uint64 sealed_keys = 0;
	uint64 keys = 0;

	for (int i = 0; i < value->layer_count; i++)
	{
		const BfLayer *layer = &value->layers[i];
		size_t size = bf_block_size(layer);

		for (uint64 block = 0; block < bf_block_count(layer); block++)
			bf_page_unite(named->relation, named->header.first_page[i] + block,
						  (BfBytes){layer->data + block * size, size}, false);

		/* A value's count may be anything, but no layer has more new keys than bits set. */
		sealed_keys += keys;
		keys = Min(layer->count, bf_layer_set_cells(value, layer));
	}
	bf_room_set_counts(named, sealed_keys, keys);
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
	return bf_create_filter_like(name, value, (BfTraits){0}, false);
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
	if (named->header.traits.transactional || named->header.ttl > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot merge into %s filter \"%s\"",
					   named->header.ttl > 0 ? "expiring" : "transactional",
					   RelationGetRelationName(named->relation)),
				errdetail("A value has only bits, which can neither be rolled back nor expire."),
				errhint("Add the keys themselves, with bf.madd or bf.load."));
	if (!bf_growth_of(&named->header)->has_one_layer)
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
	check_mergeable(named, value);
	bf_record_family(named, value->family);
	bf_lock_structure(named, ExclusiveLock);
	bf_room_unite_layer(named, value->layers);
	if (value->is_intersection)
		bf_record_intersection(named);
	bf_unlock_structure(named, ExclusiveLock);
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

	bf_check_merge_target(name->relname, value->family);

	BfNamed *named = relation != NULL ? bf_named_handle(relation) : create_for_value(name, value);

	bf_header_refresh(named);
	if (!bf_filter_is_empty(value))
	{
		if (relation == NULL && value->kind == &bf_scalable_kind)
			copy_scalable_value(named, value);
		else
			unite_fixed_value(named, value);
	}
	bf_close_named(named);
	PG_RETURN_VOID();
}
