/*
 * The interface that each of the other systems' formats implements.
 *
 * A format is a kind of filter that can also be read, written and sized as its origin does it. The
 * origin is the system that defined it, such as Guava or Redis. A filter holds exactly what the
 * origin's file holds, with the arrays in the file's own bit order. So importing and exporting are
 * plain copies, and each undoes the other.
 */
#ifndef BF_FORMATS_FORMAT_H
#define BF_FORMATS_FORMAT_H

#include "formats/fields.h"
#include "formats/parquet_type.h"

/* The arguments of an origin's constructor. */
typedef struct BfForeignRequest
{
	int64_t capacity;
	double error_rate;
	bool sets_expansion; /* otherwise the origin's default applies */
	int32_t expansion;   /* 0 for a filter that never grows */
	bool is_spark_v2;    /* otherwise version 1, which every release of Spark reads */
} BfForeignRequest;

typedef struct BfFormat
{
	BfKind kind;
	bool can_grow;
	bool takes_zero_capacity; /* the origin then sizes the filter for one key */

	/* These two fill in the stored fields, which start as zero. prepare() is called next. */
	bool (*size)(BfFilter *filter, const BfForeignRequest *request, BfError *error);
	bool (*read)(BfFilter *filter, BfReader *reader);

	void (*write)(const BfFilter *filter, BfWriter *writer);
} BfFormat;

extern const BfFormat bf_guava_format;
extern const BfFormat bf_spark_format;
extern const BfFormat bf_parquet_format;
extern const BfFormat bf_pybloom_format;
extern const BfFormat bf_pybloom4_format;
/* This one reads and writes only the header of a dump. redis.h handles the arrays. */
extern const BfFormat bf_redis_format;

/* All of those, followed by NULL. A new format must be listed before its filters can be read. */
extern const BfFormat *const bf_formats[];

/* Returns NULL for an unknown number. This is the lookup that bf_decode() takes. */
const BfKind *bf_kind_by_id(int id);

/* Returns the format that a kind belongs to, or NULL for one of our own kinds. */
const BfFormat *bf_format_of(const BfKind *kind);

/* The name that bf_info() and messages show. It lasts until the end of the enclosing block. */
#define bf_family_name(family) bf_write_family_name(family, (char[BF_FAMILY_NAME_SIZE]){0})

/*
 * Before creating or reading a filter, the caller sets filter->family and provides filter->layers:
 * space for one layer to create, and for BF_MAX_LAYERS to read. The result has been prepared.
 */

/* Describes an empty filter, sized as the origin would size it. It has no arrays yet. */
bool bf_format_create(const BfFormat *format, const BfForeignRequest *request, BfFilter *filter,
					  BfError *error);

/* The same for a Guava filter with a given number of bits and hashes, the textbook's m and k. */
bool bf_classic_create(int64_t bits, int32_t hashes, BfFilter *filter, BfError *error);

/*
 * Reads the origin's bytes. The layers point into `input`, and must not be written to. People often
 * pass something else by mistake, such as a pickle, hex text or another format, so a failure also
 * says what the input looks like.
 */
bool bf_format_import(const BfFormat *format, BfBytes input, BfFilter *filter, BfError *error);

/* Writes the origin's bytes and returns their size. With a NULL `output` it only measures. */
size_t bf_format_write(const BfFormat *format, const BfFilter *filter, uint8_t *output);

/* The rest is for the formats themselves. */

/* Zeroes a filter and its first layer, but keeps the family and the layer list. */
void bf_format_reset(const BfFormat *format, BfFilter *filter);

/* Checks that a new layer would fit in a value. The arguments are doubles to avoid overflow. */
bool bf_check_new_layer(const BfFilter *filter, double capacity, double error_rate, double bits,
						BfError *error);

/* Reports that a filter is full and may not grow. */
BfFit bf_refuse_full(const BfFilter *filter, BfError *error);

#endif
