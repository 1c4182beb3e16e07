/*
 * The key family of a filter that comes from a whole Parquet file: BF_FAMILY_PARQUET, with the
 * column's type as its detail. Columns of text, bytes and signed integers need no detail, and have
 * the plain families instead.
 */
#ifndef BF_CORE_PARQUET_FAMILY_H
#define BF_CORE_PARQUET_FAMILY_H

#include "core/family.h"
#include "core/parquet_type.h"

static inline BfFamily
bf_parquet_family(BfParquetLogical logical, int size, int scale)
{
	BfParquetType type = {logical, size, scale};

	return bf_make_family(BF_FAMILY_PARQUET, bf_pack_parquet_type(type));
}

static inline bool
bf_is_parquet_family(BfFamily family)
{
	return bf_family_number(family) == BF_FAMILY_PARQUET;
}

/* Every field is zero for another family. */
static inline BfParquetType
bf_parquet_type(BfFamily family)
{
	return bf_unpack_parquet_type(bf_is_parquet_family(family) ? bf_family_detail(family) : 0);
}

static inline bool
bf_is_stand_in_family(BfFamily family)
{
	return bf_parquet_type(family).logical == BF_PARQUET_STAND_IN;
}

/* Returns the family of the SQL values that match the column, or BF_FAMILY_NONE if none does. */
static inline BfFamily
bf_parquet_sql_family(BfFamily family)
{
	BfParquetType type = bf_parquet_type(family);

	switch (type.logical)
	{
		case BF_PARQUET_UNSIGNED:
		case BF_PARQUET_INTEGER_DECIMAL:
		case BF_PARQUET_BYTES_DECIMAL:
			return BF_FAMILY_NUMBER;
		case BF_PARQUET_FLOAT:
			return type.size == 4 ? BF_FAMILY_FLOAT4 : BF_FAMILY_FLOAT8;
		case BF_PARQUET_UUID:
			return BF_FAMILY_UUID;
		case BF_PARQUET_DATE:
			return BF_FAMILY_DATE;
		case BF_PARQUET_TIMESTAMP:
			return BF_FAMILY_TIMESTAMP;
		case BF_PARQUET_TIMESTAMPTZ:
			return BF_FAMILY_TIMESTAMPTZ;
		default:
			return BF_FAMILY_NONE;
	}
}

#endif
