/* Guesses what a rejected input is: another format, a well-known file type, or encoded text. */
#include "formats/import.h"

#include "core/encoding.h"
#include "formats/kinds.h"

/* Only this many bytes are examined to decide whether the input is text. */
#define TEXT_SAMPLE_SIZE 1024
#define MIN_TEXT_SIZE 8

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

#define PICKLE "a Python pickle", "Load it in Python, and write the filter with tofile()."
#define PARQUET_FILE "a whole Parquet file", "Use bf_import_parquet()."
#define DECOMPRESS "Decompress it first."
#define SCANDUMP "Dump the filter with BF.SCANDUMP, and pass the replies to bf_import_redis()."

typedef struct Signature
{
	const char *start;
	const char *what;
	const char *remedy;
} Signature;

static const Signature signatures[] = {
	{"\x80\x02", PICKLE},
	{"\x80\x03", PICKLE},
	{"\x80\x04", PICKLE},
	{"\x80\x05", PICKLE},
	{"ccopy_reg\n", PICKLE},
	{"\xac\xed", "a Java-serialized object", "Load it in Java, and write it with writeTo()."},
	{"\x07\x81", "the output of Redis's DUMP", SCANDUMP},
	{"REDIS0", "a Redis RDB file", SCANDUMP},
	{"PAR1", PARQUET_FILE},
	{"PARE", PARQUET_FILE},
	{"\x1f\x8b", "a gzip file", DECOMPRESS},
	{"\x28\xb5\x2f\xfd", "a Zstandard file", DECOMPRESS},
	{"PK\x03\x04", "a zip file", DECOMPRESS},
};

static bool
is_text_of(BfBytes input, const char *alphabet)
{
	for (size_t i = 0; i < input.size && i < TEXT_SAMPLE_SIZE; i++)
		if (input.data[i] == '\0' || strchr(alphabet, input.data[i]) == NULL)
			return false;
	return input.size >= MIN_TEXT_SIZE;
}

static bool
explain(BfError *error, const char *what, const char *remedy)
{
	bf_detail(error, "The data looks like %s.", what);
	bf_hint(error, "%s", remedy);
	return true;
}

/* Tries every format, and our own, on the input. Returns true if one of them accepts it. */
static bool
explain_other_format(BfBytes input, BfFilter *scratch, BfError *error)
{
	BfError ignored;

	for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
	{
		const char *name = (*format)->kind.name;

		if (!bf_format_read(*format, input, scratch, &ignored))
			continue;
		if (*format == &bf_redis_format)
			return explain(error, "the header of a redis filter", SCANDUMP);
		bf_detail(error, "The data looks like a %s filter.", name);
		bf_hint(error, "Use bf_import() with the format '%s%s'.", name,
				*format == &bf_pybloom_format ? "3', or from version 4.0 on 'pybloom4" : "");
		return true;
	}
	return bf_decode(input, bf_kind_by_id, scratch, &ignored) &&
		   explain(error, "a bloomfilter value", "Cast it to bloomfilter.");
}

bool
bf_format_import(const BfFormat *format, BfBytes input, BfFilter *filter, BfError *error)
{
	if (bf_format_read(format, input, filter, error))
		return true;
	if (explain_other_format(input, filter, error))
		return false;
	for (size_t i = 0; i < sizeof(signatures) / sizeof(signatures[0]); i++)
	{
		const Signature *known = &signatures[i];
		size_t size = strlen(known->start);

		if (input.size >= size && memcmp(input.data, known->start, size) == 0)
		{
			explain(error, known->what, known->remedy);
			return false;
		}
	}
	if (is_text_of(input, DIGITS "abcdefABCDEF\\x" SPACES))
		explain(error, "hex text", "Turn the digits into bytes with decode(text, 'hex').");
	else if (is_text_of(input,
						DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/-_=" SPACES))
		explain(error, "base64 text", "Turn it into bytes with decode(text, 'base64').");
	return false;
}
