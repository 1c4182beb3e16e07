/*
 * The operations on a whole filter that are the same for every kind. Each walks the layers and
 * leaves the cells to the kind.
 */
#include "core/filter.h"

#include <inttypes.h>
#include <math.h>

bool
bf_filter_test_source(const BfFilter *filter, const BfKey *key, BfSource *source)
{
	for (int i = filter->layer_count - 1; i >= 0; i--)
		if (filter->kind->test_source(filter, &filter->layers[i], key, source))
			return true;
	return false;
}

BfFit
bf_filter_add(BfFilter *filter, bool is_new, const BfKey *key, BfLayer *next, BfError *error)
{
	if (bf_kind_has(filter, BF_COUNTS_KEYS))
	{
		for (int i = filter->layer_count - 1; i >= 0 && !is_new; i--)
			if (filter->kind->is_set(filter, &filter->layers[i], key))
				return BF_FITS;

		BfFit fit = filter->kind->check_fit(filter, next, error);

		if (fit != BF_FITS)
			return fit;
		if (bf_newest_layer(filter)->count < INT64_MAX)
			bf_newest_layer(filter)->count++;
	}
	filter->kind->set(filter, bf_newest_layer(filter), key);
	return BF_FITS;
}

bool
bf_check_ability(const BfFilter *filter, BfAbility ability, const char *action, BfError *error)
{
	if (bf_kind_has(filter, ability))
		return true;
	bf_fail(error, BF_UNSUPPORTED, "cannot %s a %s filter", action, filter->kind->name);
	return bf_hint(error, "%s",
				   ability == BF_CAN_REMOVE && bf_kind_has(filter, BF_CAN_ADD)
					   ? "Only a counting filter allows that: see bf_create_counting."
					   : filter->kind->refusal_hint);
}

static bool
check_stored_numbers(uint64_t capacity, double error_rate, BfError *error)
{
	if (capacity > INT64_MAX)
		return bf_fail(error, BF_BAD_DATA, "capacity %" PRIu64 " is out of range", capacity);
	if (signbit(error_rate) || !(error_rate < 1))
		return bf_fail(error, BF_BAD_DATA, "error rate %g is out of range", error_rate);
	return true;
}

bool
bf_filter_prepare(BfFilter *filter, BfError *error)
{
	if (!bf_family_suits(filter->family, filter->kind->foreign) ||
		(bf_family_number(filter->family) == BF_FAMILY_PARQUET &&
		 filter->kind->id != BF_KIND_PARQUET))
		return bf_fail(error, BF_BAD_DATA, "a %s filter cannot have key family %d",
					   filter->kind->name, (int) filter->family);
	if (filter->layer_count > BF_MAX_LAYERS)
		return bf_fail(error, BF_PAST_LIMIT, "a filter cannot have more than %d layers",
					   BF_MAX_LAYERS);
	if (!check_stored_numbers(filter->capacity, filter->error_rate, error))
		return false;

	for (int i = 0; i < filter->layer_count; i++)
	{
		const BfLayer *layer = &filter->layers[i];

		if (layer->bits < 1 || layer->bits > BF_MAX_LAYER_BITS)
			return bf_fail(error, BF_BAD_DATA, "a layer cannot have %" PRIu64 " bits", layer->bits);
		if (layer->hashes < 1)
			return bf_fail(error, BF_BAD_DATA, "hash count is 0");
		if (layer->count > INT64_MAX)
			return bf_fail(error, BF_BAD_DATA, "key count %" PRIu64 " is out of range",
						   layer->count);
		if (!check_stored_numbers(layer->capacity, layer->error_rate, error))
			return false;
	}
	return filter->kind->prepare(filter, error);
}

bool
bf_filter_is_empty(const BfFilter *filter)
{
	if (filter->form != BF_FORM_ARRAYS)
		return filter->form == BF_FORM_EMPTY;
	for (int i = 0; i < filter->layer_count; i++)
		if (!bf_all_zero(filter->layers[i].data, bf_layer_size(filter, &filter->layers[i])))
			return false;
	return true;
}

uint64_t
bf_filter_data_size(const BfFilter *filter)
{
	uint64_t size = 0;

	for (int i = 0; i < filter->layer_count; i++)
		size += bf_layer_size(filter, &filter->layers[i]);
	return size;
}

void
bf_filter_attach(BfFilter *filter, uint8_t *data)
{
	filter->form = BF_FORM_ARRAYS;
	filter->list = (BfBitList){0};
	for (int i = 0; i < filter->layer_count; i++)
	{
		filter->layers[i].data = data;
		data += bf_layer_size(filter, &filter->layers[i]);
	}
}

void
bf_filter_detach(BfFilter *filter, BfForm form)
{
	filter->form = form;
	filter->list.bytes = NULL;
	for (int i = 0; i < filter->layer_count; i++)
		filter->layers[i].data = NULL;
}
