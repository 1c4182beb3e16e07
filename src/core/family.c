/* Names the families, and says which filters can hold each. */
#include "core/family.h"

#include <stdio.h>

static const struct
{
	const char *name;
	bool native;  /* our own filters can hold it */
	bool foreign; /* other systems' filters can */
} families[BF_FAMILY_COUNT] = {
	[BF_FAMILY_NONE] = {"none", true, true},
	[BF_FAMILY_TEXT] = {"text", true, true},
	[BF_FAMILY_BYTEA] = {"bytea", true, true},
	[BF_FAMILY_NUMBER] = {"number", true, false},
	[BF_FAMILY_FLOAT4] = {"real", true, false},
	[BF_FAMILY_FLOAT8] = {"double precision", true, false},
	[BF_FAMILY_UUID] = {"uuid", true, false},
	[BF_FAMILY_INET] = {"inet", true, false},
	[BF_FAMILY_BOOLEAN] = {"boolean", true, false},
	[BF_FAMILY_DATE] = {"date", true, false},
	[BF_FAMILY_TIMESTAMP] = {"timestamp", true, false},
	[BF_FAMILY_TIMESTAMPTZ] = {"timestamptz", true, false},
	[BF_FAMILY_INT4] = {"int4", false, true},
	[BF_FAMILY_INT8] = {"int8", false, true},
	[BF_FAMILY_JSONB] = {"jsonb", true, false},
	[BF_FAMILY_INTERVAL] = {"interval", true, false},
	[BF_FAMILY_TIME] = {"time", true, false},
	[BF_FAMILY_MACADDR] = {"macaddr", true, false},
	[BF_FAMILY_MACADDR8] = {"macaddr8", true, false},
	[BF_FAMILY_ROW] = {"row", true, false},
	[BF_FAMILY_PARQUET] = {"parquet", false, true},
	[BF_FAMILY_CHAR] = {"text", true, true},
	[BF_FAMILY_TEXT_AND_CHAR] = {"text", true, true},
};

int
bf_row_field_count(BfFamily row)
{
	int count = 0;

	for (uint64_t shape = bf_family_detail(row); shape != 0; shape >>= BF_ROW_FIELD_BITS)
		count++;
	return count;
}

BfFamily
bf_row_append(BfFamily row, BfFamily field)
{
	return row | bf_make_family(0, field << (BF_ROW_FIELD_BITS * bf_row_field_count(row)));
}

BfFamily
bf_replace_text_family(BfFamily family, BfFamilyNumber text)
{
	BfFamily row = BF_FAMILY_ROW;

	if (bf_family_number(family) != BF_FAMILY_ROW)
		return bf_is_text_family(family) ? text : family;
	for (int i = 0; i < bf_row_field_count(family); i++)
		row = bf_row_append(
			row, bf_is_text_family(bf_row_field(family, i)) ? text : bf_row_field(family, i));
	return row;
}

BfFamily
bf_join_families(BfFamily a, BfFamily b)
{
	BfFamily row = BF_FAMILY_ROW;

	if (a == b || a == BF_FAMILY_NONE || b == BF_FAMILY_NONE)
		return a | b;
	if (bf_family_number(a) != BF_FAMILY_ROW)
		return BF_FAMILY_TEXT_AND_CHAR;
	for (int i = 0; i < bf_row_field_count(a); i++)
		row =
			bf_row_append(row, bf_row_field(a, i) == bf_row_field(b, i) ? bf_row_field(a, i)
																		: BF_FAMILY_TEXT_AND_CHAR);
	return row;
}

const char *
bf_write_short_family_name(BfFamily family, char buffer[BF_FAMILY_NAME_SIZE])
{
	if (bf_family_number(family) != BF_FAMILY_ROW)
		return families[bf_family_number(family)].name;

	/* The buffer holds eight of the longest name. */
	int count = bf_row_field_count(family);
	int length = snprintf(buffer, BF_FAMILY_NAME_SIZE, "row");

	for (int i = 0; i < count; i++)
		length +=
			snprintf(buffer + length, BF_FAMILY_NAME_SIZE - length, "%s%s%s", i == 0 ? "(" : ", ",
					 families[bf_row_field(family, i)].name, i == count - 1 ? ")" : "");
	return buffer;
}

static bool
is_valid_shape(BfFamily row)
{
	int count = bf_row_field_count(row);

	for (int i = 0; i < count; i++)
	{
		BfFamily field = bf_row_field(row, i);

		if (field == BF_FAMILY_NONE || field == BF_FAMILY_ROW || field >= BF_FAMILY_COUNT ||
			!families[field].native)
			return false;
	}
	return count >= BF_MIN_ROW_FIELDS;
}

bool
bf_family_suits(BfFamily family, bool foreign)
{
	int number = bf_family_number(family);

	if (number >= BF_FAMILY_COUNT ||
		!(foreign ? families[number].foreign : families[number].native))
		return false;
	if (number == BF_FAMILY_PARQUET)
		return true;
	return number == BF_FAMILY_ROW ? is_valid_shape(family) : bf_family_detail(family) == 0;
}
