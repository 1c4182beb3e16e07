/* The two loops that take nearly all the time of building a static filter. */
#include "core/layout/ribbon_solver.h"

#include "core/layout/ribbon_kernels.h"

bool
bf_system_is_crowded(const BfSystem *system, const BfHash *hashes, size_t count)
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
begin_moving(BfSystem system, BfHash hash)
{
	BfEquation equation = bf_equation(hash, system.slots);

	return (Moving){system.rows + equation.start, equation.coefficients, hash.second};
}

/* Adds the equation of a row that is taken. Returns false if nothing is left. */
BF_INLINE bool
move_on(BfSystem system, Moving *equation)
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
settle(BfSystem system, Moving equation)
{
	equation.row[0] = equation.coefficients;
	equation.row[system.slots] = equation.fingerprint;
}

BF_INLINE bool
move_to_free_row(BfSystem system, Moving equation)
{
	while (equation.row[0] != 0)
		if (!move_on(system, &equation))
			return false;
	settle(system, equation);
	return true;
}

/* Moves an equation one step. If it has arrived, the next key's equation takes its place. */
BF_INLINE bool
take_turn(BfSystem system, Moving *equation, const BfHash **next)
{
	if (__builtin_expect(equation->row[0] != 0, true))
		return move_on(system, equation);
	settle(system, *equation);
	*equation = begin_moving(system, *(*next)++);
	return true;
}

BF_INLINE bool
add_equations(BfSystem system, const BfHash *hashes, size_t count)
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

static bool
add_scalar(const BfSystem *system, const BfHash *hashes, size_t count)
{
	return add_equations(*system, hashes, count);
}

static void
write_scalar(const BfSystem *system, uint8_t *tiles, uint32_t first_slot)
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
BF_AVX2 static bool
add_avx2(const BfSystem *system, const BfHash *hashes, size_t count)
{
	return add_equations(*system, hashes, count);
}

/* Works out 16 columns, from `first_column` on. It keeps the five tiles of a row in registers. */
BF_AVX2 static void
write_columns_avx2(const BfSystem *system, uint8_t *tiles, uint32_t first_slot,
				   uint32_t first_column)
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
write_avx2(const BfSystem *system, uint8_t *tiles, uint32_t first_slot)
{
	for (uint32_t column = 0; column < system->columns; column += BF_VECTOR_COLUMNS)
		write_columns_avx2(system, tiles, first_slot, column);
}
#endif

bool
bf_system_add(const BfSystem *system, const BfHash *hashes, size_t count)
{
	return BF_KERNEL(add, system, hashes, count);
}

void
bf_system_write(const BfSystem *system, uint8_t *tiles, uint32_t first_slot)
{
	BF_KERNEL(write, system, tiles, first_slot);
}
