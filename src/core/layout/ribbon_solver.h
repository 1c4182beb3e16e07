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

#include "core/layout/ribbon_geometry.h"

typedef struct BfSystem
{
	/* The coefficients of each row, and then the fingerprint of each. A free row has zeros. */
	uint64_t *rows;
	uint64_t slots;
	uint32_t columns;
} BfSystem;

/*
 * Whether some stretch of slots has more equations than slots, so that bf_system_add() would fail.
 * That is the usual cause, and it is found in a fraction of the time. The rows must all be free.
 */
bool bf_system_is_crowded(const BfSystem *system, const BfHash *hashes, size_t count);

/* Adds the equations of some keys. Returns false if one of them is a sum of others. */
bool bf_system_add(const BfSystem *system, const BfHash *hashes, size_t count);

/*
 * Writes the solution into tiles whose bits are still zero. `first_slot` says how many slots of the
 * first tile belong to the bucket before.
 */
void bf_system_write(const BfSystem *system, uint8_t *tiles, uint32_t first_slot);

#endif
