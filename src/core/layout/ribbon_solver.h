/*
 * Solves the equations of one bucket of a ribbon filter, by Gaussian elimination.
 *
 * There is a row for each slot, which holds an equation whose first slot is that one. A new
 * equation goes into the row of its first slot. If that row is taken, the two are added, which
 * cancels the first slot, and the sum moves on to the row of its own first slot. Once all equations
 * have rows, the slots are worked out from the last to the first.
 *
 * Which rows get taken does not depend on the order of the keys, and the slots of the other rows
 * are set to zero. That leaves just one solution, so the bytes depend only on the set of keys.
 */
#ifndef BF_CORE_LAYOUT_RIBBON_SOLVER_H
#define BF_CORE_LAYOUT_RIBBON_SOLVER_H

#include "core/layout/ribbon.h"

typedef struct BfRow
{
	uint64_t coefficients; /* 0 if the row is free */
	uint64_t fingerprint;
} BfRow;

typedef struct BfSystem
{
	BfRow *rows; /* one for each slot, all zero at first */
	uint64_t slots;
	uint32_t columns;
} BfSystem;

/* Adds the equations of some keys. Returns false if they contradict those that came before. */
bool bf_system_add(const BfSystem *system, const BfHash *hashes, size_t count);

/*
 * Writes the solution into tiles whose bits are still zero. `first_slot` says how many slots of the
 * first tile belong to the bucket before.
 */
void bf_system_write(const BfSystem *system, uint8_t *tiles, uint32_t first_slot);

#endif
