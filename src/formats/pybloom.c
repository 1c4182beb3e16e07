/*
 * The files that tofile() writes in pybloom and pybloom_live. A plain BloomFilter becomes one layer
 * with no expansion. A ScalableBloomFilter has an expansion and any number of layers, and
 * filter->extra holds the ratio by which each layer's error rate shrinks. The hashing is in
 * pybloom_bits.c.
 */
#include <inttypes.h>
#include <math.h>

#include "core/stats.h"
#include "formats/checks.h"
#include "formats/format.h"
#include "formats/pybloom_bits.h"

#define LAYER_HEADER_SIZE 40
#define RATIO_OFFSET 4
#define DEFAULT_RATIO 0.9

/*
 * A file does not say whether it is scalable. But where a scalable file has its ratio, a plain file
 * has its hash count, and that is nearly 0 when it is read as a double.
 */
static bool
is_ratio(double ratio)
{
	return ratio >= 0.001 && ratio < 1;
}

static bool
check_plain(const BfFilter *filter, BfError *error)
{
	const BfLayer *layer = filter->layers;

	return bf_check_consistent(filter,
							   filter->layer_count == 1 && filter->extra == 0 &&
								   filter->capacity == layer->capacity &&
								   filter->error_rate == layer->error_rate,
							   error);
}

static bool
check_growth(const BfFilter *filter, BfError *error)
{
	return bf_check_range(filter, "growth factor", filter->expansion, 1, BF_MAX_EXPANSION, error);
}

static bool
check_scalable(const BfFilter *filter, BfError *error)
{
	return bf_check_consistent(filter, is_ratio(bf_double_from_bits(filter->extra)), error) &&
		   check_growth(filter, error) && bf_check_rate(filter, filter->error_rate, error) &&
		   bf_check_range(filter, "capacity", filter->capacity, 1, BF_MAX_FOREIGN_COUNT - 1, error);
}

static bool
pybloom_prepare(BfFilter *filter, BfError *error)
{
	for (int i = 0; i < filter->layer_count; i++)
	{
		BfLayer *layer = &filter->layers[i];

		if (!bf_check_counted_layer(filter, layer, error) ||
			!bf_check_consistent(
				filter, layer->bits % layer->hashes == 0 && (layer->variant | layer->extra) == 0,
				error))
			return false;
		bf_pybloom_prepare_layer(filter, layer);
	}
	return bf_check_has_family(filter, error) &&
		   bf_check_consistent(filter, filter->variant == 0, error) &&
		   (filter->expansion == 0 ? check_plain(filter, error) : check_scalable(filter, error));
}

/* Each layer hashes the key's bytes with its own salts, so there is no hash of the whole filter. */
static BfHash
pybloom_hash(const BfFilter *filter, BfBytes key)
{
	return (BfHash){0, 0};
}

/* The arithmetic is pybloom's, step for step: an exact base-2 logarithm gives other sizes. */
static bool
size_layer(const BfFilter *filter, double capacity, double error_rate, BfLayer *layer,
		   BfError *error)
{
	double slices = fmax(1, ceil(log(1 / error_rate) / log(2)));
	double slice_bits = ceil(capacity * fabs(log(error_rate)) / (slices * (log(2) * log(2))));

	if (!bf_check_new_layer(filter, capacity, error_rate, slices * slice_bits, error))
		return false;
	*layer = (BfLayer){
		.bits = (uint64_t) (slices * slice_bits),
		.capacity = (uint64_t) capacity,
		.error_rate = error_rate,
		.hashes = (uint32_t) slices,
	};
	return true;
}

static bool
size_next_layer(const BfFilter *filter, BfLayer *next, BfError *error)
{
	double ratio = bf_double_from_bits(filter->extra);

	if (filter->layer_count == 0)
		return size_layer(filter, (double) filter->capacity, filter->error_rate * ratio, next,
						  error);

	const BfLayer *newest = bf_newest_layer(filter);

	return size_layer(filter, (double) newest->capacity * filter->expansion,
					  newest->error_rate * ratio, next, error);
}

bool
bf_pybloom_versions_differ(const BfFilter *filter)
{
	BfFilter grown = *filter;
	BfLayer next;
	BfError ignored;

	for (int i = 0; i < filter->layer_count; i++)
		if (bf_pybloom3_digest(&filter->layers[i]) == BF_MD5)
			return true;

	/* Each layer's size follows from the one before, so we keep only the newest. */
	for (int i = filter->layer_count; i < BF_MAX_LAYERS && filter->expansion != 0; i++)
	{
		if (!size_next_layer(&grown, &next, &ignored))
			break;
		if (bf_pybloom3_digest(&next) == BF_MD5)
			return true;
		grown.layers = &next;
		grown.layer_count = 1;
	}
	return false;
}

static BfRoom
pybloom_make_room(const BfFilter *filter, BfLayer *next, BfError *error)
{
	/* A plain filter takes one key more than its capacity. */
	if (filter->expansion == 0)
		return filter->layers->count <= filter->capacity ? BF_ROOM_LEFT
														 : bf_refuse_full(filter, error);
	if (filter->layer_count > 0 &&
		bf_newest_layer(filter)->count < bf_newest_layer(filter)->capacity)
		return BF_ROOM_LEFT;
	return size_next_layer(filter, next, error) ? BF_ROOM_GROW : BF_ROOM_REFUSED;
}

static bool
pybloom_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	filter->capacity = request->capacity;
	filter->error_rate = request->error_rate;
	if (request->expansion == 0)
		return size_layer(filter, (double) request->capacity, request->error_rate, filter->layers,
						  error);

	/*
	 * The first layer is made by the first add. We size it now only to refuse a bad request early.
	 */
	filter->expansion = request->expansion;
	filter->extra = bf_double_to_bits(DEFAULT_RATIO);
	filter->layer_count = 0;
	return size_next_layer(filter, filter->layers, error);
}

static bool
read_layer(const BfFilter *filter, BfLayer *layer, BfReader *reader)
{
	*layer = (BfLayer){.error_rate = bf_read_double(reader)};

	uint64_t slices = bf_read_little(reader, 8);
	uint64_t slice_bits = bf_read_little(reader, 8);

	layer->capacity = bf_read_little(reader, 8);
	layer->count = bf_read_little(reader, 8);
	if (reader->failed ||
		!bf_check_range(filter, "hash count", slices, 1, BF_MAX_FOREIGN_HASHES, reader->error) ||
		!bf_check_range(filter, "slice size", slice_bits, 1, BF_MAX_LAYER_BITS, reader->error))
		return false;
	layer->hashes = slices;
	layer->bits = slices * slice_bits;
	return bf_read_array(reader, filter, layer);
}

static bool
read_scalable(BfFilter *filter, BfReader *reader)
{
	filter->expansion = bf_read_little(reader, 4);
	filter->extra = bf_read_little(reader, 8);
	filter->capacity = bf_read_little(reader, 8);
	filter->error_rate = bf_read_double(reader);

	uint64_t count = bf_read_little(reader, 4);

	if (reader->failed || !check_growth(filter, reader->error) ||
		!bf_check_range(filter, "layer count", count, 0, BF_MAX_LAYERS, reader->error))
		return false;
	filter->layer_count = (int) count;

	const uint8_t *sizes = bf_read_bytes(reader, 8 * count);

	for (size_t i = 0; i < count; i++)
	{
		size_t start = reader->offset;

		if (!read_layer(filter, &filter->layers[i], reader))
			return false;
		if (bf_load64(sizes + 8 * i) != reader->offset - start)
			return bf_reject(reader, "layer %zu has %zu bytes, but is listed with %" PRIu64, i + 1,
							 reader->offset - start, bf_load64(sizes + 8 * i));
	}
	return true;
}

static bool
pybloom_read(BfFilter *filter, BfReader *reader)
{
	filter->form = BF_FORM_ARRAYS;
	if (reader->input.size >= RATIO_OFFSET + 8 &&
		is_ratio(bf_double_from_bits(bf_load64(reader->input.data + RATIO_OFFSET))))
		return read_scalable(filter, reader);
	if (!read_layer(filter, filter->layers, reader))
		return false;
	filter->capacity = filter->layers->capacity;
	filter->error_rate = filter->layers->error_rate;
	return true;
}

static void
write_scalable_header(const BfFilter *filter, BfWriter *writer)
{
	bf_write_little(writer, filter->expansion, 4);
	bf_write_little(writer, filter->extra, 8);
	bf_write_little(writer, filter->capacity, 8);
	bf_write_double(writer, filter->error_rate);
	bf_write_little(writer, filter->layer_count, 4);
	for (int i = 0; i < filter->layer_count; i++)
		bf_write_little(writer, LAYER_HEADER_SIZE + bf_layer_size(filter, &filter->layers[i]), 8);
}

static void
pybloom_write(const BfFilter *filter, BfWriter *writer)
{
	if (filter->expansion != 0)
		write_scalable_header(filter, writer);
	for (int i = 0; i < filter->layer_count; i++)
	{
		const BfLayer *layer = &filter->layers[i];

		bf_write_double(writer, layer->error_rate);
		bf_write_little(writer, layer->hashes, 8);
		bf_write_little(writer, layer->bits / layer->hashes, 8);
		bf_write_little(writer, layer->capacity, 8);
		bf_write_little(writer, layer->count, 8);
		bf_write_array(writer, filter, layer);
	}
}

#define PYBLOOM_FORMAT(kind_id, kind_name)                                                         \
	{                                                                                              \
		.kind = {.id = (kind_id),                                                                  \
				 .name = (kind_name),                                                              \
				 .abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_COUNTS_KEYS,                        \
				 BF_BIT_CELLS,                                                                     \
				 .foreign = true,                                                                  \
				 .current_rate = bf_scattered_rate,                                                \
				 .wide_integers = BF_WIDE_DECIMAL,                                                 \
				 .prepare = pybloom_prepare,                                                       \
				 .hash = pybloom_hash,                                                             \
				 .test = bf_pybloom_test,                                                          \
				 .test_source = bf_pybloom_test_source,                                            \
				 .is_set = bf_pybloom_is_set,                                                      \
				 .set = bf_pybloom_set,                                                            \
				 .make_room = pybloom_make_room},                                                  \
		.can_grow = true, .size = pybloom_size, .read = pybloom_read, .write = pybloom_write,      \
	}

/*
 * The two formats differ only in the digest that they use for layers with few hashes. The first is
 * also what users call pybloom3.
 */
const BfFormat bf_pybloom_format = PYBLOOM_FORMAT(BF_KIND_PYBLOOM, "pybloom");
const BfFormat bf_pybloom4_format = PYBLOOM_FORMAT(BF_KIND_PYBLOOM4, "pybloom4");
