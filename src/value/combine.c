/*
 * Unites or intersects a value with another filter. These are the rules for empty filters, lists
 * and stand-ins. core/merge.c handles two arrays.
 */
#include "postgres.h"

#include "formats/parquet_type.h"
#include "report.h"
#include "value/value.h"

/* Whether this is what an aggregate returns for no rows. Nobody chose its parameters. */
static bool
is_default(const BfFilter *filter)
{
	return filter->kind == &bf_scalable_kind && filter->capacity == BF_DEFAULT_CAPACITY &&
		   filter->error_rate == BF_DEFAULT_ERROR_RATE && filter->expansion == BF_DEFAULT_EXPANSION;
}

/* Both filters hold keys, and have the same parameters. */
static void
combine_cells(BfValue *value, const BfFilter *other, BfMerge merge)
{
	BfFilter *filter = &value->filter;
	bool has_plain_bits = bf_kind_has(filter, BF_GIVES_KEY_BITS);

	if (has_plain_bits && other == filter)
		return;
	if (has_plain_bits && merge == BF_UNION && other->form == BF_FORM_LIST)
	{
		if (filter->form == BF_FORM_ARRAYS || !bf_value_defer_list(value, other))
			bf_list_or_into(other, filter->layers->data);
	}
	else if (has_plain_bits && merge == BF_INTERSECTION &&
			 (filter->form == BF_FORM_LIST || other->form == BF_FORM_LIST))
		bf_value_intersect_list(value, other);
	else
	{
		bf_value_unpack(value);
		bf_filter_merge(filter, bf_unpacked(other), merge);
	}
}

void
bf_value_combine(BfValue *value, const BfFilter *other, BfMerge merge)
{
	BfFilter *filter = &value->filter;
	bool is_empty = bf_filter_is_empty(filter);
	bool other_is_empty = bf_filter_is_empty(other);
	bool has_stand_in =
		bf_is_stand_in_family(filter->family) || bf_is_stand_in_family(other->family);
	const char *verb = merge == BF_UNION ? "unite" : "intersect";
	BfError error;

	/* A kind that cannot be combined is refused even beside an empty filter. */
	if (!bf_check_ability(filter, BF_CAN_COMBINE, verb, &error) ||
		!bf_check_ability(other, BF_CAN_COMBINE, verb, &error) ||
		(!is_empty && !other_is_empty && !has_stand_in &&
		 !bf_check_mergeable(filter, other, merge, &error)))
		bf_raise(&error);

	bf_value_will_change(value);
	if (!is_empty && !other_is_empty && has_stand_in)
	{
		/* A stand-in holds every key, so a union is the stand-in, and an intersection the other. */
		if (bf_is_stand_in_family(merge == BF_UNION ? other->family : filter->family))
			bf_value_assign(value, other);
		filter->is_intersection |= merge == BF_INTERSECTION;
	}
	else if (!is_empty && !other_is_empty)
	{
		combine_cells(value, other, merge);
		filter->family = bf_join_families(filter->family, other->family);
		filter->is_intersection |= merge == BF_INTERSECTION || other->is_intersection;
		if (merge == BF_UNION)
			value->unchecked_adds = -1;
		else
			bf_value_note_removal(value);
	}
	else if (is_empty && other_is_empty ? is_default(filter) : is_empty == (merge == BF_UNION))
		bf_value_assign(value, other);
}
