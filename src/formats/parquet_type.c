/* Checks and names the types of Parquet columns. */
#include "formats/parquet_type.h"

#include <stdio.h>

static const char *const unsupported_names[] = {
	"unknown type", "boolean", "time", "int96", "interval", "json", "bson", "irregular decimal",
};

bool
bf_is_valid_parquet_family(BfFamily family)
{
	BfParquetType type = bf_parquet_type(family);
	bool is_word = type.size == 4 || type.size == 8;

	if (family != bf_parquet_family(type.logical, type.size, type.scale))
		return false;
	switch (type.logical)
	{
		case BF_PARQUET_UNSIGNED:
			return is_word && type.scale == 0;
		case BF_PARQUET_FLOAT:
			return (is_word || type.size == 2) && type.scale == 0;
		case BF_PARQUET_UUID:
			return type.size == 16 && type.scale == 0;
		case BF_PARQUET_DATE:
			return type.size == 4 && type.scale == 0;
		case BF_PARQUET_TIMESTAMP:
		case BF_PARQUET_TIMESTAMPTZ:
			return type.size == 8 && (type.scale == 3 || type.scale == 6 || type.scale == 9);
		case BF_PARQUET_INTEGER_DECIMAL:
			return is_word && type.scale <= BF_MAX_DECIMAL_DIGITS;
		case BF_PARQUET_BYTES_DECIMAL:
			return type.size <= BF_MAX_DECIMAL_SIZE && type.scale <= BF_MAX_DECIMAL_DIGITS;
		case BF_PARQUET_STAND_IN:
			return (type.size == 0 || bf_is_unsupported_type(type.size)) && type.scale == 0;
		default:
			return bf_is_unsupported_type(type.logical) && type.size == 0 && type.scale == 0;
	}
}

const char *
bf_write_family_name(BfFamily family, char buffer[BF_FAMILY_NAME_SIZE])
{
	BfParquetType type = bf_parquet_type(family);

	if (!bf_is_parquet_family(family))
		return bf_write_short_family_name(family, buffer);

	switch (type.logical)
	{
		case BF_PARQUET_UNSIGNED:
			return type.size == 4 ? "uint32" : "uint64";
		case BF_PARQUET_FLOAT:
			return type.size == 2 ? "float16" : type.size == 4 ? "real" : "double precision";
		case BF_PARQUET_UUID:
			return "uuid";
		case BF_PARQUET_DATE:
			return "date";
		case BF_PARQUET_TIMESTAMP:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "timestamp(%d)", type.scale);
			break;
		case BF_PARQUET_TIMESTAMPTZ:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "timestamptz(%d)", type.scale);
			break;
		case BF_PARQUET_INTEGER_DECIMAL:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "decimal(scale %d, int%d)", type.scale,
							type.size * 8);
			break;
		case BF_PARQUET_BYTES_DECIMAL:
			if (type.size == 0)
				(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "decimal(scale %d, bytes)",
								type.scale);
			else
				(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "decimal(scale %d, %d-byte)",
								type.scale, type.size);
			break;
		case BF_PARQUET_STAND_IN:
			if (type.size == 0)
				return "any";
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "unsupported (%s)",
							unsupported_names[type.size - BF_PARQUET_UNKNOWN]);
			break;
		default:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "unsupported (%s)",
							unsupported_names[type.logical - BF_PARQUET_UNKNOWN]);
	}
	return buffer;
}
