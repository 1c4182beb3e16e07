/*
 * Builds a static filter, one bucket at a time: chooses the bucket's size, and solves its equations
 * by Gaussian elimination. Every rule here decides the filter's bytes, so changing one would make
 * new filters unequal to stored filters of the same keys.
 *
 * There is a row for each slot, which holds an equation whose first slot is that one. A new
 * equation goes into the row of its first slot. If that row is taken, the two are added, which
 * cancels the first slot, and the sum moves on to the row of its own first slot. Once all equations
 * have rows, the slots are worked out from the last to the first.
 *
 * Which rows get taken does not depend on the order of the keys, and the slots of the other rows
 * are set to zero. That leaves just one solution, so the bytes depend only on the set of keys.
 */
#include "core/kinds/static.h"

#include "core/encoding.h"
#include "core/layout/ribbon.h"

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

typedef struct System
{
	/* The coefficients of each row, and then the fingerprint of each. A free row has zeros. */
	uint64_t *rows;
	uint64_t slots;
	uint32_t columns;
} System;

/*
 * Whether some stretch of slots has more equations than slots, so that add_equations() would fail.
 * That is the usual cause, and it is found in a fraction of the time. The rows must all be free.
 */
static bool
has_crowded_stretch(const System *system, const BfHash *hashes, size_t count)
{
	uint64_t *starting = system->rows;
	uint64_t waiting = 0;
	uint64_t most = 0;

	for (size_t i = 0; i < count; i++)
		starting[bf_equation(hashes[i], system->slots).start]++;

	/* Each row serves one of the equations that have started, and none can wait for 64 rows. */
	for (uint64_t slot = 0; slot < system->slots; slot++)
	{
		waiting += starting[slot];
		most = waiting > most ? waiting : most;
		waiting -= waiting > 0;
	}
	memset(starting, 0, system->slots * sizeof(uint64_t));
	return most > BF_RIBBON_WIDTH;
}

/* An equation on its way to a free row. */
typedef struct Moving
{
	uint64_t *row; /* that of its first slot; row[slots] is that row's fingerprint */
	uint64_t coefficients;
	uint64_t fingerprint;
} Moving;

BF_INLINE Moving
begin_moving(System system, BfHash hash)
{
	BfEquation equation = bf_equation(hash, system.slots);

	return (Moving){system.rows + equation.start, equation.coefficients, hash.second};
}

/* Adds the equation of a row that is taken. Returns false if nothing is left. */
BF_INLINE bool
move_on(System system, Moving *equation)
{
	equation->coefficients ^= equation->row[0];
	equation->fingerprint ^= equation->row[system.slots];
	if (__builtin_expect(equation->coefficients == 0, false))
		return false;

	unsigned skipped = (unsigned) __builtin_ctzll(equation->coefficients);

	equation->coefficients >>= skipped;
	equation->row += skipped;
	return true;
}

BF_INLINE void
settle(System system, Moving equation)
{
	equation.row[0] = equation.coefficients;
	equation.row[system.slots] = equation.fingerprint;
}

BF_INLINE bool
move_to_free_row(System system, Moving equation)
{
	while (equation.row[0] != 0)
		if (!move_on(system, &equation))
			return false;
	settle(system, equation);
	return true;
}

/* Moves an equation one step. If it has arrived, the next key's equation takes its place. */
BF_INLINE bool
take_turn(System system, Moving *equation, const BfHash **next)
{
	if (__builtin_expect(equation->row[0] != 0, true))
		return move_on(system, equation);
	settle(system, *equation);
	*equation = begin_moving(system, *(*next)++);
	return true;
}

/* Adds the equations of some keys. Returns false if one of them is a sum of others. */
BF_INLINE bool
add_equations(System system, const BfHash *hashes, size_t count)
{
	const BfHash *end = hashes + count;

	/* Each step of an equation waits for the one before, so three equations take turns. */
	if (count >= 3)
	{
		Moving a = begin_moving(system, *hashes++);
		Moving b = begin_moving(system, *hashes++);
		Moving c = begin_moving(system, *hashes++);

		while (hashes <= end - 3)
			if (!take_turn(system, &a, &hashes) || !take_turn(system, &b, &hashes) ||
				!take_turn(system, &c, &hashes))
				return false;
		if (!move_to_free_row(system, a) || !move_to_free_row(system, b) ||
			!move_to_free_row(system, c))
			return false;
	}
	while (hashes < end)
		if (!move_to_free_row(system, begin_moving(system, *hashes++)))
			return false;
	return true;
}

BF_DEFINE_KERNEL(bool, add, (const System *system, const BfHash *hashes, size_t count),
				 return add_equations(*system, hashes, count))

/*
 * Writes the solution into tiles whose bits are still zero. `first_slot` says how many slots of the
 * first tile belong to the bucket before.
 */
static void
write_scalar(const System *system, uint8_t *tiles, uint32_t first_slot)
{
	/* Bit i of a column's entry is its bit in the slot that lies i after the current one. */
	uint64_t solved[BF_MAX_COLUMNS] = {0};
	uint32_t columns = system->columns;

	for (uint64_t slot = system->slots; slot-- > 0;)
	{
		uint64_t coefficients = system->rows[slot];
		uint64_t fingerprint = system->rows[system->slots + slot];
		uint64_t place = first_slot + slot;

		for (uint32_t column = 0; column < columns; column++, fingerprint >>= 1)
		{
			uint64_t later = solved[column] << 1;

			solved[column] = later | ((__builtin_parityll(later & coefficients) ^ fingerprint) & 1);
		}
		if (place % BF_TILE_SLOTS != 0 && slot != 0)
			continue;

		uint8_t *word = tiles + place / BF_TILE_SLOTS * columns * BF_TILE_WORD_SIZE;

		for (uint32_t column = 0; column < columns; column++, word += BF_TILE_WORD_SIZE)
			bf_store16(word,
					   bf_load16(word) | (uint16_t) (solved[column] << place % BF_TILE_SLOTS));
	}
}

#ifdef BF_HAVE_AVX2
/* Works out 16 columns, from `first_column` on. It keeps the five tiles of a row in registers. */
BF_AVX2 static void
write_columns_avx2(const System *system, uint8_t *tiles, uint32_t first_slot, uint32_t first_column)
{
	const __m256i column_bits = _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048,
												  4096, 8192, 16384, -32768);
	uint32_t columns = system->columns;
	__m256i window[BF_WINDOW_TILES] = {0};

	for (uint64_t slot = system->slots; slot-- > 0;)
	{
		const uint64_t *row = system->rows + slot;
		uint64_t place = first_slot + slot;
		uint32_t shift = place % BF_TILE_SLOTS;
		__m256i fingerprint = _mm256_and_si256(
			_mm256_set1_epi16((short) (row[system->slots] >> first_column)), column_bits);

		/* A word's sign is then set if the slot must have that column's bit. */
		__m256i signs = _mm256_xor_si256(bf_window_signs_avx2(window, row[0], shift),
										 _mm256_cmpeq_epi16(fingerprint, column_bits));

		window[0] =
			_mm256_or_si256(window[0], _mm256_and_si256(_mm256_srai_epi16(signs, 15),
														_mm256_set1_epi16((short) (1 << shift))));
		if (shift != 0 && slot != 0)
			continue;

		uint8_t *tile = tiles + place / BF_TILE_SLOTS * columns * BF_TILE_WORD_SIZE;
		uint16_t words[BF_VECTOR_COLUMNS];

		_mm256_storeu_si256((__m256i *) words, window[0]);
		for (size_t i = 0; i < BF_VECTOR_COLUMNS && first_column + i < columns; i++)
		{
			uint8_t *word = tile + (first_column + i) * BF_TILE_WORD_SIZE;

			bf_store16(word, bf_load16(word) | words[i]);
		}
#pragma GCC unroll 4
		for (int i = BF_WINDOW_TILES - 1; i > 0; i--)
			window[i] = window[i - 1];
		window[0] = _mm256_setzero_si256();
	}
}

static void
write_avx2(const System *system, uint8_t *tiles, uint32_t first_slot)
{
	for (uint32_t column = 0; column < system->columns; column += BF_VECTOR_COLUMNS)
		write_columns_avx2(system, tiles, first_slot, column);
}
#endif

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
try_to_solve(BfStaticBuilder *builder, System *system)
{
	const BfHash *hashes = builder->hashes.memory;
	size_t size = 2 * system->slots * sizeof(uint64_t);

	system->rows = memset(reserve(builder, &builder->rows, size), 0, size);

	/* has_crowded_stretch() cannot be cancelled, so a large bucket goes without it. */
	if (builder->hash_count < LARGE_BUCKET_KEYS &&
		has_crowded_stretch(system, hashes, builder->hash_count))
		return false;
	for (size_t done = 0; done < builder->hash_count; done += KEYS_BETWEEN_CANCEL_CHECKS)
	{
		builder->host.check_for_cancel();
		if (!BF_KERNEL(add, system, hashes + done,
					   smaller(builder->hash_count - done, KEYS_BETWEEN_CANCEL_CHECKS)))
			return false;
	}
	return true;
}

/* Appends a solved bucket to the array. The layer's `bits` say how much of that is written. */
static bool
append_bucket(BfStaticBuilder *builder, const System *system, BfError *error)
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
	BF_KERNEL(write, system, array + bf_tile_offset(layer, begin / BF_TILE_SLOTS, system->columns),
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
	System system = {.columns = bf_bucket_columns(builder->filter->layers, builder->bucket)};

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
