/* Reads, checks and writes the fields of other systems' bytes, for all formats. */
#ifndef BF_FORMATS_FIELDS_H
#define BF_FORMATS_FIELDS_H

#include "core/filter.h"

/*
 * A reader never leaves its input. It remembers its first failure, and every later read returns
 * zero. So a format can read a series of fields and check `failed` once, at the end.
 */
typedef struct BfReader
{
	BfBytes input;
	size_t offset;
	const BfKind *kind; /* named in errors */
	BfError *error;
	bool failed;
	size_t thrift_limit; /* the offset at which a Thrift structure is too long, or 0 for none */
} BfReader;

/* Returns the next `size` bytes, or NULL after a failure. */
const uint8_t *bf_read_bytes(BfReader *reader, uint64_t size);

/* These read an unsigned number of 1 to 8 bytes, little-endian or big-endian. */
uint64_t bf_read_little(BfReader *reader, int size);
uint64_t bf_read_big(BfReader *reader, int size);

/* Reads a little-endian double. */
double bf_read_double(BfReader *reader);

/* Points the layer at its array, whose size follows from layer->bits. */
bool bf_read_array(BfReader *reader, const BfFilter *filter, BfLayer *layer);

/* Fails if any bytes are left. */
bool bf_read_end(BfReader *reader);

/* Fails with "invalid KIND filter: " and the cause. */
bool bf_invalid(const BfKind *kind, BfError *error, const char *cause, ...) BF_PRINTF(3);

/* Makes the reader fail in that way. If it has failed already, the first error is kept. */
#define bf_reject(reader, ...)                                                                     \
	((reader)->failed                                                                              \
		 ? false                                                                                   \
		 : ((reader)->failed = true, bf_invalid((reader)->kind, (reader)->error, __VA_ARGS__)))

/*
 * With a NULL output a writer only adds up the size of the bytes, so the same code first measures a
 * filter and then writes it.
 */
typedef struct BfWriter
{
	uint8_t *output;
	size_t size;
} BfWriter;

/* Writes zeros if `bytes` is NULL, as it is for the array of an empty filter. */
static inline void
bf_write_bytes(BfWriter *writer, const uint8_t *bytes, size_t size)
{
	if (writer->output != NULL && bytes != NULL)
		memcpy(writer->output + writer->size, bytes, size);
	else if (writer->output != NULL)
		memset(writer->output + writer->size, 0, size);
	writer->size += size;
}

static inline void
bf_write_little(BfWriter *writer, uint64_t value, int size)
{
	uint8_t bytes[8];

	bf_store64(bytes, value);
	bf_write_bytes(writer, bytes, size);
}

static inline void
bf_write_big(BfWriter *writer, uint64_t value, int size)
{
	bf_write_little(writer, __builtin_bswap64(value) >> (64 - 8 * size), size);
}

static inline void
bf_write_double(BfWriter *writer, double value)
{
	bf_write_little(writer, bf_double_to_bits(value), 8);
}

static inline void
bf_write_array(BfWriter *writer, const BfFilter *filter, const BfLayer *layer)
{
	bf_write_bytes(writer, layer->data, bf_layer_size(filter, layer));
}

/* This is twice the number of hashes that the smallest possible error rate needs. */
#define BF_MAX_FOREIGN_HASHES 2048

/* The limit of a capacity or a count. Their sum over all layers then still fits a bigint. */
#define BF_MAX_FOREIGN_COUNT (UINT64_C(1) << 52)

/* The error of this and the following checks names the format and the offending value. */
bool bf_check_range(const BfFilter *filter, const char *what, uint64_t value, uint64_t least,
					uint64_t most, BfError *error);

/* Checks that the rate is strictly between 0 and 1. */
bool bf_check_rate(const BfFilter *filter, double error_rate, BfError *error);

/*
 * Fails unless `holds`. This is for rules that the origin's files cannot break, because they lack
 * the field. Our own byte format has every field, so a forged value can break them.
 */
bool bf_check_consistent(const BfFilter *filter, bool holds, BfError *error);

/* Every kind but Guava's must know its key type from the start. */
bool bf_check_has_family(const BfFilter *filter, BfError *error);

/* Checks a format that stores only a hash count and one array, made of units of unit_bits. */
bool bf_check_bare_array(const BfFilter *filter, uint64_t unit_bits, uint64_t max_units,
						 uint32_t max_hashes, BfError *error);

/* Checks a layer of a format that stores a capacity, a count and an error rate. */
bool bf_check_counted_layer(const BfFilter *filter, const BfLayer *layer, BfError *error);

#endif
