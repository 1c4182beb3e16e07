/*
 * Finds a format, and takes the steps of creating, growing, importing and writing a filter that are
 * the same for all. If an import fails, it guesses what the input is: another format, a well-known
 * file type, or encoded text.
 */
#include "formats/format.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "core/encoding.h"
#include "core/kinds/native.h"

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

const BfFormat *const bf_formats[] = {
	&bf_guava_format,
	&bf_spark_format,
	&bf_parquet_format,
	&bf_pybloom_format,
	&bf_pybloom4_format,
	&bf_redis_format,
	NULL,
};

const BfKind *
bf_kind_by_id(int id)
{
	for (const BfKind *const *kind = bf_native_kinds; *kind != NULL; kind++)
		if ((int) (*kind)->id == id)
			return *kind;
	for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
		if ((int) (*format)->kind.id == id)
			return &(*format)->kind;
	return NULL;
}

const BfFormat *
bf_format_of(const BfKind *kind)
{
	const BfFormat *const *format = bf_formats;

	while (*format != NULL && &(*format)->kind != kind)
		format++;
	return *format;
}

void
bf_format_reset(const BfFormat *format, BfFilter *filter)
{
	*filter = (BfFilter){
		.kind = &format->kind,
		.family = filter->family,
		.layer_count = 1,
		.layers = filter->layers,
	};
	filter->layers[0] = (BfLayer){0};
}

static bool
check_expansion(const BfFormat *format, int32_t expansion, BfError *error)
{
	if (expansion < 0 || expansion > BF_MAX_EXPANSION)
		return bf_fail(error, BF_BAD_ARGUMENT, "expansion must be between 0 and %d, not %d",
					   BF_MAX_EXPANSION, (int) expansion);
	if (expansion == 0 || format->can_grow)
		return true;
	bf_fail(error, BF_BAD_ARGUMENT, "expansion must be 0 for a %s filter, not %d",
			format->kind.name, (int) expansion);
	return bf_hint(error, "Only pybloom and redis filters can grow.");
}

bool
bf_format_create(const BfFormat *format, const BfForeignRequest *request, BfFilter *filter,
				 BfError *error)
{
	BfForeignRequest sized = *request;

	if (format->takes_zero_capacity && sized.capacity == 0)
		sized.capacity = 1;
	bf_format_reset(format, filter);
	return bf_check_capacity_and_rate(sized.capacity, sized.error_rate, error) &&
		   check_expansion(format, sized.expansion, error) && format->size(filter, &sized, error) &&
		   bf_filter_prepare(filter, error);
}

bool
bf_check_new_layer(const BfFilter *filter, double capacity, double error_rate, double bits,
				   BfError *error)
{
	if (error_rate < DBL_MIN)
		return bf_fail(error, BF_PAST_LIMIT, "error rate %g is too small for a %s filter",
					   error_rate, filter->kind->name);
	if (!bf_check_size(ceil(bits / 8), BF_MAX_VALUE_SIZE, error))
		return false;
	if (capacity >= (double) BF_MAX_FOREIGN_COUNT)
		return bf_fail(error, BF_PAST_LIMIT, "capacity %.0f is too large for a %s filter", capacity,
					   filter->kind->name);
	return true;
}

BfFit
bf_refuse_full(const BfFilter *filter, BfError *error)
{
	const BfLayer *layer = bf_newest_layer(filter);

	bf_fail(error, BF_PAST_LIMIT, "%s filter is full", filter->kind->name);
	bf_detail(error, "It holds %" PRIu64 " keys, has a capacity of %" PRIu64 ", and does not grow.",
			  layer->count, layer->capacity);
	bf_hint(error, "Make one with a larger capacity, or with an expansion, by bf_create_for().");
	return BF_FULL;
}

static bool
read_filter(const BfFormat *format, BfBytes input, BfFilter *filter, BfError *error)
{
	BfReader reader = {.input = input, .kind = &format->kind, .error = error};

	bf_format_reset(format, filter);
	if (!format->read(filter, &reader) || !bf_read_end(&reader))
		return false;

	/* The kind's own checks go first, because their messages name the format. */
	return format->kind.prepare(filter, error) && bf_filter_prepare(filter, error);
}

size_t
bf_format_write(const BfFormat *format, const BfFilter *filter, uint8_t *output)
{
	BfWriter writer = {.output = output};

	format->write(filter, &writer);
	return writer.size;
}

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

		if (!read_filter(*format, input, scratch, &ignored))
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
	if (read_filter(format, input, filter, error))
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
