/*
 * To transpose a square, swap its upper right quarter with its lower left one, and then transpose
 * each quarter. All squares of one size are handled in the same pass, so six passes do it.
 */
#include "slices/bit_matrix.h"

/* `left` selects the left half of each square that is 2 * half bits wide. */
BF_INLINE void
swap_quarters(uint64_t *square, int half, uint64_t left)
{
	for (int top = 0; top < 64; top += 2 * half)
#pragma GCC unroll 8
		for (int i = top; i < top + half; i++)
		{
			uint64_t difference = (square[i] >> half ^ square[i + half]) & left;

			square[i] ^= difference << half;
			square[i + half] ^= difference;
		}
}

void
bf_transpose(uint64_t square[64])
{
	swap_quarters(square, 32, UINT64_C(0x00000000ffffffff));
	swap_quarters(square, 16, UINT64_C(0x0000ffff0000ffff));
	swap_quarters(square, 8, UINT64_C(0x00ff00ff00ff00ff));
	swap_quarters(square, 4, UINT64_C(0x0f0f0f0f0f0f0f0f));
	swap_quarters(square, 2, UINT64_C(0x3333333333333333));
	swap_quarters(square, 1, UINT64_C(0x5555555555555555));
}
