/* Checks and names the types of Parquet columns. */
#include "core/parquet_type.h"

#include <stdio.h>

static const char *const unsupported_names[] = {
	"unknown type", "boolean", "time", "int96", "interval", "json", "bson", "irregular decimal",
};

bool
bf_is_valid_parquet_type(uint64_t detail)
{
	BfParquetType type = bf_unpack_parquet_type(detail);
	bool is_word = type.size == 4 || type.size == 8;

	if (detail != bf_pack_parquet_type(type))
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
bf_parquet_type_name(uint64_t detail, char *buffer, size_t room)
{
	BfParquetType type = bf_unpack_parquet_type(detail);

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
			(void) snprintf(buffer, room, "timestamp(%d)", type.scale);
			break;
		case BF_PARQUET_TIMESTAMPTZ:
			(void) snprintf(buffer, room, "timestamptz(%d)", type.scale);
			break;
		case BF_PARQUET_INTEGER_DECIMAL:
			(void) snprintf(buffer, room, "decimal(scale %d, int%d)", type.scale, type.size * 8);
			break;
		case BF_PARQUET_BYTES_DECIMAL:
			if (type.size == 0)
				(void) snprintf(buffer, room, "decimal(scale %d, bytes)", type.scale);
			else
				(void) snprintf(buffer, room, "decimal(scale %d, %d-byte)", type.scale, type.size);
			break;
		case BF_PARQUET_STAND_IN:
			if (type.size == 0)
				return "any";
			(void) snprintf(buffer, room, "unsupported (%s)",
							unsupported_names[type.size - BF_PARQUET_UNKNOWN]);
			break;
		default:
			(void) snprintf(buffer, room, "unsupported (%s)",
							unsupported_names[type.logical - BF_PARQUET_UNKNOWN]);
	}
	return buffer;
}
