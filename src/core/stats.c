/*
 * The estimates behind bf_info, bf_cardinality and the overfull error. That error must never be a
 * false alarm, so its rule allows for the bad luck that a small filter can have.
 */
#include "core/stats.h"

#include "core/bit_list.h"

#include <math.h>

/*
 * Another system's filter is judged as if its capacity were this much larger. One reason is that
 * pybloom accepts one key more than its capacity. The other is that double hashing, which the other
 * systems use, can make a few keys set more cells than independent hashes would.
 */
#define SPARE_FOREIGN_KEYS 2

typedef struct LayerStats
{
	double set_cells;
	double keys;
	double rate;
} LayerStats;

uint64_t
bf_layer_set_cells(const BfFilter *filter, const BfLayer *layer)
{
	if (filter->form == BF_FORM_EMPTY)
		return 0;
	if (filter->form == BF_FORM_LIST)
	{
		/* A counter may have several bits in the list. */
		int shift = __builtin_ctz((unsigned) filter->kind->cell_bits);
		uint64_t cells = 0;
		uint64_t last = UINT64_MAX;

		for (BfSetBits walk = bf_walk_set_bits(filter); bf_next_listed_bit(&walk);
			 last = walk.bit >> shift)
			cells += walk.bit >> shift != last;
		return cells;
	}

	uint64_t count = filter->kind->count_set(layer->data, bf_layer_size(filter, layer));

	/* Another system may have set the unused bits of the last byte, so the count can be too high.
	 */
	return count < layer->bits ? count : layer->bits;
}

double
bf_scattered_rate(const BfLayer *layer, uint64_t set_cells)
{
	return pow((double) set_cells / (double) layer->bits, layer->hashes);
}

double
bf_estimate_keys(const BfLayer *layer, double set_cells)
{
	/*
	 * This is Swamidass and Baldi's estimate. It is infinite for a full array, so we treat that as
	 * having half a cell still clear.
	 */
	double cells = (double) layer->bits;

	return log1p(-fmin(set_cells, cells - 0.5) / cells) / (layer->hashes * log1p(-1 / cells));
}

static double
expected_set_cells(const BfLayer *layer, double keys)
{
	double cells = (double) layer->bits;

	return -cells * expm1(-keys * layer->hashes / cells);
}

static LayerStats
measured(const BfFilter *filter, const BfLayer *layer)
{
	uint64_t set_cells = bf_layer_set_cells(filter, layer);
	LayerStats stats = {.set_cells = (double) set_cells};

	if (set_cells == 0)
		return stats;
	stats.rate = filter->kind->current_rate(layer, set_cells);
	if (bf_kind_has(filter, BF_HAS_EXACT_COUNT))
	{
		stats.keys = (double) layer->count;
		return stats;
	}
	stats.keys = bf_estimate_keys(layer, stats.set_cells);

	/*
	 * A stored count misses only the keys that were false positives when they were added, so the
	 * true number lies between the count and `most`. We ignore a count that is far below the
	 * estimate, because pybloom resets its count to 0 in a union.
	 */
	double most = (double) layer->count / fmax(1 - stats.rate, 0.01);

	if (layer->count > 0 && stats.keys <= 1.25 * most + 8)
		stats.keys = fmax((double) layer->count, fmin(stats.keys, most));
	return stats;
}

static LayerStats
expected(const BfFilter *filter, const BfLayer *layer)
{
	double keys = (double) layer->count;

	return (LayerStats){expected_set_cells(layer, keys), keys,
						filter->kind->expected_rate(layer, keys)};
}

static BfStats
sum_layers(const BfFilter *filter, LayerStats (*stats_of)(const BfFilter *, const BfLayer *),
		   bool count_skipped_keys)
{
	BfStats total = {0};
	double set_cells = 0;

	for (int i = 0; i < filter->layer_count; i++)
	{
		const BfLayer *layer = &filter->layers[i];
		LayerStats stats = stats_of(filter, layer);
		/* A key that was a false positive in an older layer was never added to this one. */
		double reached = count_skipped_keys ? fmax(1 - total.current_error_rate, 0.01) : 1;

		total.bits += layer->bits;
		total.capacity = layer->capacity > INT64_MAX - total.capacity
							 ? INT64_MAX
							 : total.capacity + layer->capacity;
		total.cardinality += stats.keys / reached;
		total.current_error_rate += (1 - total.current_error_rate) * stats.rate;
		total.saturated |= stats.set_cells >= (double) layer->bits;
		set_cells += stats.set_cells;
	}
	total.fill = total.bits > 0 ? set_cells / (double) total.bits : 0;
	return total;
}

BfStats
bf_filter_stats(const BfFilter *filter)
{
	return sum_layers(filter, measured, true);
}

BfStats
bf_expected_stats(const BfFilter *filter)
{
	return sum_layers(filter, expected, false);
}

/*
 * The most cells that a layer can have set while it is within its capacity, even with very bad
 * luck.
 */
static double
most_cells_within_capacity(const BfLayer *layer)
{
	double cells = (double) layer->bits;
	double cells_thrown = (double) layer->capacity * layer->hashes;
	double expected_set = expected_set_cells(layer, (double) layer->capacity);

	/* The standard deviation is about 0.3 sqrt(cells_thrown), so this is over ten of them. */
	double by_set_cells = expected_set + 4 * sqrt(cells_thrown);

	/*
	 * In a small or crowded layer that margin is more than the cells that are left, so count those
	 * too. The square root of their number has a deviation of at most 0.5, and this allows eight.
	 */
	double by_clear_cells = cells - pow(fmax(sqrt(cells - expected_set) - 4, 0), 2);

	return fmin(cells_thrown, fmin(by_set_cells, by_clear_cells));
}

/* If more cells than this are set, the layer is past its capacity and its rate has doubled. */
static double
overfull_cells(const BfLayer *layer)
{
	double doubled_rate = fmin(2 * layer->error_rate, (1 + layer->error_rate) / 2);
	double for_rate = (double) layer->bits * pow(doubled_rate, 1.0 / layer->hashes);

	return fmax(for_rate, most_cells_within_capacity(layer));
}

bool
bf_layer_is_overfull(const BfLayer *layer, uint64_t set_cells)
{
	return (double) set_cells > overfull_cells(layer);
}

BfLayer
bf_requested_layer(const BfFilter *filter)
{
	BfLayer layer = filter->layers[0];

	/* Redis gives its first layer half of the rate, but we judge by the rate that was asked for. */
	layer.error_rate = filter->error_rate;
	if (bf_kind_has(filter, BF_INFERS_REQUEST))
		filter->kind->infer_request(&layer);
	return layer;
}

int64_t
bf_filter_headroom(const BfFilter *filter)
{
	/* A Redis filter that has not grown yet is not layered, and a union can overfill it. */
	if (filter->layer_count != 1 || bf_is_layered(filter) || !bf_kind_has(filter, BF_CAN_ADD))
		return INT64_MAX;

	BfLayer layer = bf_requested_layer(filter);

	if (layer.capacity == 0)
		return INT64_MAX;
	if (filter->kind->foreign)
		layer.capacity += SPARE_FOREIGN_KEYS;

	return (int64_t) floor((overfull_cells(&layer) - (double) bf_layer_set_cells(filter, &layer)) /
						   layer.hashes);
}
