/* The two loops that take nearly all the time of building a static filter. */
#include "core/layout/ribbon_solver.h"

#include "core/cpu.h"

BF_INLINE bool
add_equations(const BfSystem *system, const BfHash *hashes, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		BfEquation equation = bf_equation(hashes[i], system->slots);
		BfRow *row = system->rows + equation.start;
		BfRow sum = {equation.coefficients, bf_fingerprint(hashes[i], system->columns)};

		while (row->coefficients != 0)
		{
			sum.coefficients ^= row->coefficients;
			sum.fingerprint ^= row->fingerprint;
			if (sum.coefficients == 0)
				break;

			int skipped = __builtin_ctzll(sum.coefficients);

			sum.coefficients >>= skipped;
			row += skipped;
		}
		if (sum.coefficients != 0)
			*row = sum;
		else if (sum.fingerprint != 0)
			return false;
	}
	return true;
}

BF_INLINE void
write_solution(const BfSystem *system, uint8_t *tiles, uint32_t first_slot)
{
	/* Bit i of a column's entry is its bit in the slot that lies i after the current one. */
	uint64_t solved[BF_MAX_COLUMNS] = {0};
	uint32_t columns = system->columns;

	for (uint64_t slot = system->slots; slot-- > 0;)
	{
		BfRow row = system->rows[slot];
		uint64_t place = first_slot + slot;

		for (uint32_t column = 0; column < columns; column++, row.fingerprint >>= 1)
		{
			uint64_t later = solved[column] << 1;

			solved[column] =
				later | ((__builtin_parityll(later & row.coefficients) ^ row.fingerprint) & 1);
		}
		if (place % BF_TILE_SLOTS != 0 && slot != 0)
			continue;

		uint8_t *word = tiles + place / BF_TILE_SLOTS * columns * BF_TILE_WORD_SIZE;

		for (uint32_t column = 0; column < columns; column++, word += BF_TILE_WORD_SIZE)
			bf_store16(word,
					   bf_load16(word) | (uint16_t) (solved[column] << place % BF_TILE_SLOTS));
	}
}

#define DEFINE_KERNELS(TARGET, kernel)                                                             \
	TARGET static bool add_##kernel(const BfSystem *system, const BfHash *hashes, size_t count)    \
	{                                                                                              \
		return add_equations(system, hashes, count);                                               \
	}                                                                                              \
	TARGET static void write_##kernel(const BfSystem *system, uint8_t *tiles, uint32_t first_slot) \
	{                                                                                              \
		write_solution(system, tiles, first_slot);                                                 \
	}

DEFINE_KERNELS(, scalar)
#ifdef BF_HAVE_AVX2
DEFINE_KERNELS(BF_AVX2, avx2)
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
