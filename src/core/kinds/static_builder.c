/*
 * Chooses the size of each bucket of a static filter. Every rule here decides the filter's bytes,
 * so changing one would make new filters unequal to stored filters of the same keys.
 */
#include "core/kinds/static_builder.h"

#include "core/encoding.h"
#include "core/layout/ribbon_solver.h"

/*
 * Spare slots make a bucket easier to solve, but cost space. We start with about this many spare
 * bits, which is 0.06 for each key.
 */
#define SPARE_BITS 64
#define MAX_SPARE_SLOTS 8
/* To save tries, a large bucket grows by one slot for each this many keys. */
#define KEYS_PER_ADDED_SLOT 128
#define LARGE_BUCKET_KEYS ((uint64_t) 2 * BF_BUCKET_KEYS)
#define KEYS_BETWEEN_CANCEL_CHECKS 65536

static uint64_t
smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Makes an array at least this large, with an eighth to spare if it must grow. */
static void *
reserve(const BfStaticBuilder *builder, BfGrowingArray *array, size_t size)
{
	if (size > array->size)
	{
		array->memory = builder->host.resize(array->memory, size + size / 8);
		array->size = size + size / 8;
	}
	return array->memory;
}

static bool
check_array_size(double size, BfError *error)
{
	return bf_check_size((double) bf_header_size(1) + size + BF_CHECKSUM_SIZE, BF_MAX_VALUE_SIZE,
						 error);
}

bool
bf_static_begin(BfStaticBuilder *builder, BfFilter *filter, BfBuildHost host, BfError *error)
{
	double least_size = bf_static_least_size((double) filter->capacity, filter->error_rate);
	size_t table_size = bf_table_size(filter->layers);

	*builder = (BfStaticBuilder){.host = host, .filter = filter};
	if (!check_array_size((double) table_size + least_size, error))
		return false;
	reserve(builder, &builder->output, host.lead + table_size + (size_t) least_size);
	reserve(builder, &builder->hashes, sizeof(BfHash));
	bf_store32((uint8_t *) builder->output.memory + host.lead, 0);
	filter->layers->bits = 8 * table_size;
	return true;
}

static uint64_t
first_size(uint64_t keys, uint32_t columns)
{
	uint64_t slots = keys + smaller(SPARE_BITS / columns, MAX_SPARE_SLOTS);

	return slots < BF_RIBBON_WIDTH ? BF_RIBBON_WIDTH : slots;
}

static uint64_t
next_size(uint64_t keys, uint64_t slots)
{
	/*
	 * Only chosen keys make a large bucket. With half as many slots again it fails only if keys
	 * were chosen to collide at just that size, so from there on larger steps would only waste
	 * space.
	 */
	bool is_crowded = keys >= LARGE_BUCKET_KEYS && slots < keys + keys / 2;

	return slots + (is_crowded ? keys / KEYS_PER_ADDED_SLOT : 1);
}

/* The last wide bucket and the last bucket of all must end at the edge of a tile. */
static uint64_t
round_size(const BfStaticBuilder *builder, uint64_t slots)
{
	const BfLayer *layer = builder->filter->layers;
	uint64_t next = builder->bucket + 1;

	if (next != bf_wide_buckets(layer) && next != bf_bucket_count(layer))
		return slots;
	return slots + -(builder->slots_done + slots) % BF_TILE_SLOTS;
}

static bool
try_to_solve(BfStaticBuilder *builder, BfSystem *system)
{
	const BfHash *hashes = builder->hashes.memory;
	size_t size = 2 * system->slots * sizeof(uint64_t);

	system->rows = memset(reserve(builder, &builder->rows, size), 0, size);

	/* The shortcut cannot be cancelled, so a large bucket goes without it. */
	if (builder->hash_count < LARGE_BUCKET_KEYS &&
		bf_system_is_crowded(system, hashes, builder->hash_count))
		return false;
	for (size_t done = 0; done < builder->hash_count; done += KEYS_BETWEEN_CANCEL_CHECKS)
	{
		builder->host.check_for_cancel();
		if (!bf_system_add(system, hashes + done,
						   smaller(builder->hash_count - done, KEYS_BETWEEN_CANCEL_CHECKS)))
			return false;
	}
	return true;
}

/* Appends a solved bucket to the array. The layer's `bits` say how much of that is written. */
static bool
append_bucket(BfStaticBuilder *builder, const BfSystem *system, BfError *error)
{
	BfLayer *layer = builder->filter->layers;
	uint64_t begin = builder->slots_done;
	uint64_t end = begin + system->slots;
	uint64_t tiles = (end + BF_TILE_SLOTS - 1) / BF_TILE_SLOTS;
	uint64_t size = bf_tile_offset(layer, tiles, system->columns);

	/* A slot has at least a bit, so this also keeps every offset below 2^32. */
	if (!check_array_size((double) size, error))
		return false;

	size_t lead = builder->host.lead;
	uint8_t *array = (uint8_t *) reserve(builder, &builder->output, lead + size) + lead;

	memset(array + layer->bits / 8, 0, size - layer->bits / 8);
	bf_system_write(system, array + bf_tile_offset(layer, begin / BF_TILE_SLOTS, system->columns),
					begin % BF_TILE_SLOTS);
	bf_store32(array + (builder->bucket + 1) * BF_OFFSET_SIZE, (uint32_t) end);
	layer->bits = 8 * size;
	if (builder->bucket < bf_wide_buckets(layer))
		bf_wide_tiles(layer) = tiles;
	builder->slots_done = end;
	return true;
}

static bool
finish_bucket(BfStaticBuilder *builder, BfError *error)
{
	BfSystem system = {.columns = bf_bucket_columns(builder->filter->layers, builder->bucket)};

	system.slots = round_size(builder, first_size(builder->hash_count, system.columns));
	while (!try_to_solve(builder, &system))
		system.slots = round_size(builder, next_size(builder->hash_count, system.slots));
	if (!append_bucket(builder, &system, error))
		return false;
	builder->bucket++;
	builder->hash_count = 0;
	return true;
}

bool
bf_static_add(BfStaticBuilder *builder, const BfHash *hashes, size_t count, BfError *error)
{
	const BfLayer *layer = builder->filter->layers;

	for (const BfHash *end = hashes + count; hashes < end;)
	{
		size_t taken = 0;

		while (hashes + taken < end && bf_bucket_of(layer, hashes[taken]) == builder->bucket)
			taken++;

		BfHash *held =
			reserve(builder, &builder->hashes, (builder->hash_count + taken) * sizeof(BfHash));

		memcpy(held + builder->hash_count, hashes, taken * sizeof(BfHash));
		builder->hash_count += taken;
		hashes += taken;
		if (hashes < end && !finish_bucket(builder, error))
			return false;
	}
	return true;
}

bool
bf_static_finish(BfStaticBuilder *builder, BfError *error)
{
	BfFilter *filter = builder->filter;

	while (builder->bucket < bf_bucket_count(filter->layers))
		if (!finish_bucket(builder, error))
			return false;
	bf_filter_attach(filter, (uint8_t *) builder->output.memory + builder->host.lead);
	return bf_filter_prepare(filter, error);
}
