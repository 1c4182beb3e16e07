/*
 * The parameters of a static filter. Its number of keys and its error rate decide how many buckets
 * and columns it has, so a header that says anything else is refused.
 */
#include "core/kinds/static.h"

#include "core/kinds/native.h"
#include "core/layout/ribbon.h"

#include <inttypes.h>
#include <math.h>

/* Every key has at least one bit, so a higher rate is served with this one. */
#define HIGHEST_RATE 0.5

/*
 * Write the rate as f * 2^-r, with f from 1/2 to just below 1. A narrow bucket has r columns and
 * the rate 2^-r, and a wide one has half of that rate. So a share of 2 - 2f of the buckets must be
 * wide.
 */
static BfLayer
layer_for(uint64_t keys, double error_rate)
{
	int exponent;
	double fraction = frexp(fmin(error_rate, HIGHEST_RATE), &exponent);
	BfLayer layer = {.capacity = keys, .count = keys, .error_rate = error_rate};

	/* The share is exact as a multiple of 2^-52, so nothing but the last step rounds. */
	uint64_t whole = UINT64_C(1) << 52;
	unsigned __int128 wide_share = (uint64_t) ((2 - 2 * fraction) * (double) whole);

	bf_bucket_count(&layer) = (keys + BF_BUCKET_KEYS - 1) / BF_BUCKET_KEYS;
	bf_wide_columns(&layer) = (uint32_t) (1 - exponent);
	bf_wide_buckets(&layer) =
		(uint32_t) ((wide_share * bf_bucket_count(&layer) + whole - 1) / whole);
	return layer;
}

void
bf_static_init(BfFilter *filter, uint64_t keys, double error_rate)
{
	*filter = (BfFilter){.kind = &bf_static_kind,
						 .capacity = keys,
						 .error_rate = error_rate,
						 .form = BF_FORM_UNLOADED,
						 .layer_count = 1,
						 .layers = filter->layers};
	filter->layers[0] = layer_for(keys, error_rate);
}

double
bf_static_least_size(double keys, double error_rate)
{
	return keys * -log2(fmin(error_rate, HIGHEST_RATE)) / 8;
}

static bool
prepare(BfFilter *filter, BfError *error)
{
	if (filter->capacity < 1 || filter->capacity > UINT32_MAX ||
		filter->error_rate < BF_MIN_ERROR_RATE)
		return bf_fail(error, BF_BAD_DATA, "capacity %" PRIu64 " or error rate %g is out of range",
					   filter->capacity, filter->error_rate);
	if (filter->form == BF_FORM_EMPTY)
		return bf_fail(error, BF_BAD_DATA, "a static filter cannot be empty");
	if (filter->expansion != 0 || filter->variant != 0 || filter->extra != 0)
		return bf_fail(error, BF_BAD_DATA, "a reserved field is not zero");

	BfLayer *layer = filter->layers;
	BfLayer expected = layer_for(filter->capacity, filter->error_rate);

	if (filter->layer_count != 1 || layer->capacity != expected.capacity ||
		layer->count != expected.count || layer->error_rate != expected.error_rate ||
		bf_wide_columns(layer) != bf_wide_columns(&expected) ||
		bf_wide_buckets(layer) != bf_wide_buckets(&expected))
		return bf_fail(error, BF_BAD_DATA, "the layers do not match the header of a static filter");
	bf_bucket_count(layer) = bf_bucket_count(&expected);
	return bf_ribbon_prepare(layer, error);
}

/* This is exact, and does not depend on which bits are set. */
static double
current_rate(const BfLayer *layer, uint64_t set_cells)
{
	double wide_share = bf_wide_buckets(layer) / (double) bf_bucket_count(layer);

	return ldexp(2 - wide_share, -(int) bf_wide_columns(layer));
}

const BfKind bf_static_kind = {
	.id = BF_KIND_STATIC,
	.name = "static",
	.abilities = BF_CAN_PIPELINE | BF_STORES_FAMILY_DETAIL | BF_HAS_EXACT_COUNT,
	.refusal_hint = "A static filter cannot be changed. Build a new one from all of the keys with "
					"bf_static_agg, or use bf_agg for a filter that can be changed.",
	.cell_bits = 1,
	.prepare = prepare,
	.check_cells = bf_ribbon_check_table,
	.hash = bf_lanes_hash,
	.test = bf_ribbon_test,
	.test_source = bf_ribbon_test_source,
	.count_set = bf_bits_count,
	.current_rate = current_rate,
	.prefetch = bf_ribbon_prefetch,
	.contains = bf_ribbon_contains,
	.choose_locate = bf_ribbon_choose_locate,
	.choose_step = bf_ribbon_choose_step,
};
