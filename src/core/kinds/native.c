/*
 * The fixed and scalable kinds, and the checks and sizing that the counting kind uses too, so that
 * all three refuse the same requests in the same words.
 */
#include "core/kinds/native.h"

#include <inttypes.h>
#include <math.h>

#include "core/encoding.h"
#include "core/stats.h"

/* Part of the initializer of a native kind whose cells are bits. */
#define LANE_OPERATIONS                                                                            \
	BF_NATIVE_OPERATIONS, BF_BIT_CELLS,                                                            \
		.test = bf_lanes_test, .test_source = bf_lanes_test_source, .set = bf_lanes_set,           \
		.prefetch = bf_lanes_prefetch, .choose_step = bf_lanes_choose_step

bool
bf_check_capacity_and_rate(int64_t capacity, double error_rate, BfError *error)
{
	bool rate_is_valid = error_rate > 0 && error_rate < 1;

	if (capacity >= 1 && rate_is_valid)
		return true;

	if (capacity < 1)
		bf_fail(error, BF_BAD_ARGUMENT, "capacity must be at least 1, not %" PRId64, capacity);
	else
		bf_fail(error, BF_BAD_ARGUMENT, "error_rate must be above 0 and below 1, not %.15g",
				error_rate);

	/* If the user passed a rate as the capacity, SQL has rounded it to 0 by now. */
	if (capacity == 0 && error_rate >= 1)
		return bf_hint(error, "Were capacity and error_rate swapped?");
	return rate_is_valid ? false : bf_hint(error, "For one false positive in 1,000, pass 0.001.");
}

bool
bf_check_rate_can_be_kept(double error_rate, BfError *error)
{
	if (error_rate >= BF_MIN_ERROR_RATE)
		return true;
	bf_fail(error, BF_BAD_ARGUMENT, "error_rate %g is too small for a 128-bit hash to keep",
			error_rate);
	return bf_hint(error, "The smallest error_rate is %g.", BF_MIN_ERROR_RATE);
}

bool
bf_native_layer(BfLayer *layer, double capacity, double error_rate, BfSize size, BfError *error)
{
	if (size.bits > (double) BF_MAX_LAYER_BITS || capacity >= (double) INT64_MAX)
		return bf_check_size(size.bits / 8, BF_MAX_LAYER_BITS / 8, error);

	*layer = (BfLayer){.bits = (uint64_t) size.bits,
					   .capacity = (uint64_t) capacity,
					   .error_rate = error_rate,
					   .hashes = size.hashes};
	return bf_lanes_prepare(layer, error);
}

bool
bf_native_init(BfFilter *filter, const BfKind *kind, const BfRequest *request, double first_rate,
			   double first_keys, BfError *error)
{
	if (!bf_check_capacity_and_rate(request->capacity, request->error_rate, error))
		return false;

	/* An absurd request is best told how large it would be, so the size is checked first. */
	BfSize size = request->error_rate >= BF_MIN_ERROR_RATE
					  ? bf_lanes_size(first_keys, first_rate)
					  : bf_textbook_size(first_keys, request->error_rate);
	double overhead = (double) bf_header_size(1) + BF_CHECKSUM_SIZE;

	if (!bf_check_size(overhead + size.bits / 8 * kind->cell_bits, request->max_size, error) ||
		!bf_check_rate_can_be_kept(request->error_rate, error))
		return false;

	*filter = (BfFilter){.kind = kind,
						 .capacity = (uint64_t) request->capacity,
						 .error_rate = request->error_rate,
						 .layer_count = 1,
						 .layers = filter->layers};
	return bf_native_layer(filter->layers, (double) request->capacity, first_rate, size, error);
}

static bool
prepare_layers(BfFilter *filter, BfError *error)
{
	if (filter->capacity < 1 || filter->error_rate < BF_MIN_ERROR_RATE)
		return bf_fail(error, BF_BAD_DATA, "capacity %" PRIu64 " or error rate %g is out of range",
					   filter->capacity, filter->error_rate);
	if (filter->layer_count < 1)
		return bf_fail(error, BF_BAD_DATA, "a %s filter needs a layer", filter->kind->name);

	bool reserved_in_use = filter->variant != 0 || filter->extra != 0;

	for (int i = 0; i < filter->layer_count; i++)
	{
		reserved_in_use |= filter->layers[i].variant != 0 || filter->layers[i].extra != 0;
		if (!bf_lanes_prepare(&filter->layers[i], error))
			return false;
	}
	return !reserved_in_use || bf_fail(error, BF_BAD_DATA, "a reserved field is not zero");
}

bool
bf_native_prepare_single(BfFilter *filter, BfError *error)
{
	if (!prepare_layers(filter, error))
		return false;

	const BfLayer *layer = filter->layers;

	if (filter->layer_count != 1 || filter->expansion != 0 || layer->count != 0 ||
		layer->capacity != filter->capacity || layer->error_rate != filter->error_rate)
		return bf_fail(error, BF_BAD_DATA, "the layers do not match the header of a %s filter",
					   filter->kind->name);
	return true;
}

double
bf_native_current_rate(const BfLayer *layer, uint64_t set_cells)
{
	return set_cells == layer->bits
			   ? 1
			   : bf_lanes_rate(layer, bf_estimate_keys(layer, (double) set_cells));
}

/*
 * The fixed kind: one layer of bits. It keeps no count, so its bytes depend only on its set of
 * keys. That is what lets it be built in parallel and combined exactly.
 */
bool
bf_fixed_init(BfFilter *filter, const BfRequest *request, BfError *error)
{
	return bf_native_init(filter, &bf_fixed_kind, request, request->error_rate,
						  (double) request->capacity, error);
}

_Static_assert(BF_MAX_LANES <= BF_MAX_KEY_BITS, "key_bits() gives one bit for each lane");

static void
key_bits(const BfLayer *layer, BfHash hash, uint32_t *bits)
{
	uint32_t block_start = (uint32_t) bf_locate_run(layer, hash).block * bf_block_size(layer) * 8;

	bf_run_cells(layer, hash, bits);
	for (uint32_t i = 0, count = layer->hashes; i < count; i++)
		bits[i] += block_start;
}

const BfKind bf_fixed_kind = {
	.id = BF_KIND_FIXED,
	.name = "fixed",
	.abilities = BF_NATIVE_ABILITIES | BF_GIVES_KEY_BITS,
	.prepare = bf_native_prepare_single,
	.key_bits = key_bits,
	.contains = bf_lanes_contains,
	LANE_OPERATIONS,
};

/*
 * The scalable kind, for users who do not know how many keys will come. It appends a layer whenever
 * the newest is full, after Almeida, Baquero, Preguiça and Hutchison.
 *
 * For an error rate p, layer i gets the rate p / ((i + 1)(i + 2)). Those rates sum to less than p,
 * however many layers there are. They also fall more slowly than the paper's geometric series, so
 * late layers need fewer bits for each key.
 */
static double
layer_rate(double error_rate, int index)
{
	return error_rate / ((index + 1.0) * (index + 2.0));
}

/* A key that is a false positive is not counted, so a full layer has seen more than its count. */
static double
keys_to_size_for(double capacity, double rate)
{
	return capacity / (1 - rate);
}

static bool
check_expansion(int64_t expansion, BfErrorCode code, BfError *error)
{
	if (expansion >= 1 && expansion <= BF_MAX_EXPANSION)
		return true;
	return bf_fail(error, code, "expansion must be between 1 and %d, not %" PRId64,
				   BF_MAX_EXPANSION, expansion);
}

bool
bf_scalable_init(BfFilter *filter, const BfRequest *request, BfError *error)
{
	double rate = layer_rate(request->error_rate, 0);

	if (!check_expansion(request->expansion, BF_BAD_ARGUMENT, error) ||
		!bf_native_init(filter, &bf_scalable_kind, request, rate,
						keys_to_size_for((double) request->capacity, rate), error))
		return false;
	filter->expansion = (uint32_t) request->expansion;
	return true;
}

bool
bf_scalable_layer(const BfFilter *filter, int index, BfLayer *layer, BfError *error)
{
	if (index >= BF_MAX_LAYERS)
	{
		bf_fail(error, BF_PAST_LIMIT, "a filter cannot have more than %d layers", BF_MAX_LAYERS);
		return bf_hint(error, "Start with a larger capacity, or use an expansion of 2 or more.");
	}

	double rate = layer_rate(filter->error_rate, index);
	double capacity = (double) filter->capacity;

	for (int i = 0; i < index && capacity < (double) INT64_MAX; i++)
		capacity *= filter->expansion;
	return bf_native_layer(layer, capacity, rate,
						   bf_lanes_size(keys_to_size_for(capacity, rate), rate), error);
}

static BfFit
scalable_check_fit(const BfFilter *filter, BfLayer *next, BfError *error)
{
	const BfLayer *newest = bf_newest_layer(filter);

	if (newest->count < newest->capacity)
		return BF_FITS;
	return bf_scalable_layer(filter, filter->layer_count, next, error) ? BF_MUST_GROW : BF_FULL;
}

static bool
scalable_prepare(BfFilter *filter, BfError *error)
{
	return check_expansion(filter->expansion, BF_BAD_DATA, error) && prepare_layers(filter, error);
}

const BfKind bf_scalable_kind = {
	.id = BF_KIND_SCALABLE,
	.name = "scalable",
	/* It combines only with an empty filter; bf_check_mergeable() explains the other cases. */
	.abilities = BF_NATIVE_ABILITIES | BF_COUNTS_KEYS,
	.prepare = scalable_prepare,
	.is_set = bf_lanes_test,
	.check_fit = scalable_check_fit,
	LANE_OPERATIONS,
};

const BfKind *const bf_native_kinds[] = {
	&bf_fixed_kind, &bf_scalable_kind, &bf_counting_kind, &bf_static_kind, NULL,
};
