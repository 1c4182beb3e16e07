/*
 * Decides whether two filters can be combined, explains why not, and combines their cells and key
 * counts.
 */
#include "core/merge.h"

#include "core/stats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define DESCRIPTION_SIZE 185

static const char *
describe(const BfFilter *filter, char *text)
{
	const BfLayer *layer = filter->layers;
	char request[80] = "";
	char variant[60] = "";
	char buffer[BF_FAMILY_NAME_SIZE];
	const char *family = filter->kind->write_family_name != NULL
							 ? filter->kind->write_family_name(filter->family, buffer)
							 : bf_write_short_family_name(filter->family, buffer);

	if (filter->capacity != 0)
		(void) snprintf(request, sizeof(request), "capacity %" PRIu64 ", error_rate %.15g, ",
						filter->capacity, filter->error_rate);
	if (filter->variant != 0 || filter->extra != 0)
		(void) snprintf(variant, sizeof(variant), ", variant %" PRIu32 "/%" PRIx64, filter->variant,
						filter->extra);
	(void) snprintf(text, DESCRIPTION_SIZE, "%s, %s%" PRIu64 " bits, %" PRIu32 " hashes, %s keys%s",
					filter->kind->name, request, layer->bits, layer->hashes, family, variant);
	return text;
}

static bool
same_parameters(const BfFilter *a, const BfFilter *b)
{
	const BfLayer *x = a->layers;
	const BfLayer *y = b->layers;

	return a->kind == b->kind && bf_families_match(a->family, b->family) &&
		   a->capacity == b->capacity && a->error_rate == b->error_rate &&
		   a->expansion == b->expansion && a->variant == b->variant && a->extra == b->extra &&
		   a->layer_count == b->layer_count && x->bits == y->bits && x->hashes == y->hashes &&
		   x->variant == y->variant && x->extra == y->extra;
}

bool
bf_check_mergeable(const BfFilter *a, const BfFilter *b, BfMerge merge, BfError *error)
{
	const char *verb = merge == BF_UNION ? "unite" : "intersect";

	if (a->expansion != 0 && b->expansion != 0 && (bf_is_layered(a) || bf_is_layered(b)))
	{
		bf_fail(error, BF_UNSUPPORTED, "cannot %s two scalable filters that hold keys", verb);
		bf_detail(error, "%s",
				  merge == BF_UNION
					  ? "Their layers would overfill, and the error rate would not be kept."
					  : "A key that they hold in different layers would be lost.");
		return bf_hint(error, "Build both as fixed filters with the capacity of the whole, or "
							  "probe each of them.");
	}
	if (bf_is_layered(a) || bf_is_layered(b) || !same_parameters(a, b))
	{
		char first[DESCRIPTION_SIZE];
		char second[DESCRIPTION_SIZE];

		bf_fail(error, BF_BAD_ARGUMENT,
				"cannot %s filters with different parameters: (%s) and (%s)", verb,
				describe(a, first), describe(b, second));
		if (a->kind == b->kind && a->variant != b->variant && a->kind->variant_hint != NULL)
			return bf_hint(error, "%s", a->kind->variant_hint);

		/* Other systems' variants, seeds and caps on sizes can differ even for equal requests. */
		if (a->kind->foreign || b->kind->foreign)
			return bf_hint(
				error,
				"Build both with the same format, parameters and key type, or add the keys of one "
				"to the other, with bf_add_agg(f, key).");
		return bf_hint(error, "Build both with the same capacity, error_rate and key type.");
	}
	return true;
}

/* Estimates how many keys the merged cells stand for. `into` still has its old count. */
static uint64_t
merged_count(const BfFilter *into, const BfFilter *from, uint64_t cells_before, BfMerge merge)
{
	const BfLayer *layer = into->layers;
	uint64_t cells = bf_layer_set_cells(into, layer);
	uint64_t a = cells == cells_before ? layer->count : 0;
	uint64_t b = cells == bf_layer_set_cells(from, from->layers) ? from->layers->count : 0;

	/* If the result has the same cells as one of the inputs, it keeps that input's exact count. */
	if (a != 0 || b != 0)
		return a > b ? a : b;

	double estimate = round(bf_estimate_keys(layer, (double) cells));
	double first = (double) layer->count;
	double second = (double) from->layers->count;

	if (first > 0 && second > 0)
		estimate = merge == BF_UNION ? fmin(estimate, first + second)
									 : fmin(estimate, fmin(first, second));
	return (uint64_t) estimate;
}

void
bf_filter_merge(BfFilter *into, const BfFilter *from, BfMerge merge)
{
	BfLayer *layer = into->layers;
	BfCombine combine = merge == BF_UNION ? into->kind->unite : into->kind->intersect;
	uint64_t cells_before = bf_kind_has(into, BF_COUNTS_KEYS) ? bf_layer_set_cells(into, layer) : 0;

	combine(layer->data, from->layers->data, bf_layer_size(into, layer));
	if (bf_kind_has(into, BF_COUNTS_KEYS))
		layer->count = merged_count(into, from, cells_before, merge);
}
