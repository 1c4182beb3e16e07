/*
 * What a column declares about its filters, and how that is packed into a type modifier.
 *
 * PostgreSQL gives a type 31 bits for its modifier, and keeps them in the catalog, so the packing
 * below must never change. A capacity and an error rate do not fit in full. We keep three
 * significant digits of the capacity and two of the rate, and refuse anything else, because a
 * rounded declaration would not match the filters that the user then builds with the same numbers.
 *
 * Bits 0-12 are the capacity's place, counted from 0, in the list 1, 2 ... 999, 1000, 1010 ...
 * Bits 13-23 are the rate's place in the list 1.0e-18, 1.1e-18 ... 9.9e-18, 1.0e-17 ... 0.99.
 * Bits 24-30 are the number of the key family, or 0 if any family is allowed.
 *
 * For example, (100000, 0.001, text) is 2799 + (1350 << 13) + (1 << 24), which is 27839215.
 */
#ifndef BF_CORE_DECLARATION_H
#define BF_CORE_DECLARATION_H

#include "core/error.h"
#include "core/family.h"

#include <stdint.h>

#define BF_MAX_DECLARED_FAMILY 127

typedef struct BfDeclaration
{
	int64_t capacity;
	double error_rate;
	BfFamily family; /* BF_FAMILY_NONE if any family is allowed */
} BfDeclaration;

/*
 * The capacity and the rate must be valid for a filter, and the family must be at most
 * BF_MAX_DECLARED_FAMILY. If a number has too many digits, the error names the nearest that fit.
 */
bool bf_pack_declaration(const BfDeclaration *declaration, int32_t *modifier, BfError *error);

/* Fails for a number that bf_pack_declaration() cannot have made. */
bool bf_unpack_declaration(int32_t modifier, BfDeclaration *declaration, BfError *error);

#endif
