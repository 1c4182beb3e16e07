/* A row's shape is read from stored bytes, so every invalid one must be refused. */
#include <string.h>

#include "check.h"
#include "formats/format.h"

static BfFamily
row_of(int count, BfFamily field)
{
	BfFamily row = BF_FAMILY_ROW;

	for (int i = 0; i < count; i++)
		row = bf_row_append(row, field);
	return row;
}

int
main(void)
{
	BfFamily pair = bf_row_append(row_of(1, BF_FAMILY_NUMBER), BF_FAMILY_TEXT);
	BfFamily longest = row_of(BF_MAX_ROW_FIELDS, BF_FAMILY_FLOAT8);
	const char *name = bf_family_name(longest);

	CHECK(pair == 0x8313, "the stored form of a shape is pinned");
	CHECK(strcmp(bf_family_name(pair), "row(number, text)") == 0, "a row's name lists its fields");
	CHECK(name[strlen(name) - 1] == ')', "the longest name fits its buffer");
	CHECK(bf_family_suits(pair, false) && bf_family_suits(longest, false), "2 to 8 fields suit");
	CHECK(!bf_family_suits(pair, true), "another system's filter holds no rows");

	BfFamily padded = bf_replace_text_family(pair, BF_FAMILY_CHAR);

	CHECK(padded == 0xa8313 && bf_join_families(padded, pair) == 0xb0313,
		  "the stored forms of a field of char(n), and of both sorts, are pinned");
	CHECK(bf_families_match(padded, pair) && !bf_families_match(padded, row_of(2, BF_FAMILY_TEXT)),
		  "char(n) matches only text");

	const struct
	{
		BfFamily family;
		const char *what;
	} invalid[] = {
		{BF_FAMILY_ROW, "a row without fields"},
		{row_of(1, BF_FAMILY_TEXT), "a row of one field"},
		{bf_row_append(pair, BF_FAMILY_ROW), "a row in a row"},
		{bf_row_append(pair, BF_FAMILY_INT4), "a field of another system's family"},
		{bf_row_append(pair, BF_FAMILY_COUNT), "a field of an unknown family"},
		{bf_make_family(BF_FAMILY_ROW, bf_family_detail(pair) << BF_ROW_FIELD_BITS), "a gap"},
		{bf_make_family(BF_FAMILY_TEXT, bf_family_detail(pair)), "a shape on text"},
		{bf_make_family(BF_FAMILY_NONE, bf_family_detail(pair)), "a shape without a family"},
	};

	for (size_t i = 0; i < sizeof(invalid) / sizeof(invalid[0]); i++)
		CHECK(!bf_family_suits(invalid[i].family, false), "%s is refused", invalid[i].what);
	return checks_done();
}
