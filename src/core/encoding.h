/*
 * The byte format, which docs/dev/format.md specifies. A serialized filter is a header, its cells
 * (unless it is empty) and a checksum. Everything before the checksum is called the body. A table
 * stores only the body, because PostgreSQL protects its own pages.
 *
 * There are two versions. The plain one, version 1, has a record for each layer and whole arrays.
 * Every filter has it, and it defines how filters are compared and hashed. The compact one, version
 * 2, is for native filters of one layer. It has a short header, and either the array or a list of
 * its set bits, whichever is smaller. We store and write the compact version whenever there is
 * one, and read both.
 *
 * In each version a filter has exactly one spelling, and the validator refuses any other.
 */
#ifndef BF_CORE_ENCODING_H
#define BF_CORE_ENCODING_H

#include "core/bit_list.h"

#define BF_PREFIX_SIZE 40
#define BF_LAYER_RECORD_SIZE 48
#define BF_COMPACT_HEADER_SIZE 32 /* without its optional parts */
#define BF_CHECKSUM_SIZE 8

/* The hex form of anything larger than 512 MiB cannot be written, which would break pg_dump. */
#define BF_MAX_VALUE_SIZE (UINT64_C(500) * 1024 * 1024)

/* Finds a kind by its stored number. Returns NULL for one that this release does not know. */
typedef const BfKind *(*BfKindLookup)(int id);

/* The size of a plain header, with its layer records. No compact header is larger. */
static inline size_t
bf_header_size(int layer_count)
{
	return BF_PREFIX_SIZE + (size_t) layer_count * BF_LAYER_RECORD_SIZE;
}

/* The size of the plain version, once the filter holds a key. */
static inline uint64_t
bf_full_size(const BfFilter *filter)
{
	return bf_header_size(filter->layer_count) + bf_filter_data_size(filter) + BF_CHECKSUM_SIZE;
}

/* Fails with BF_PAST_LIMIT if `size` bytes are more than `limit`. The message gives both. */
bool bf_check_size(double size, uint64_t limit, BfError *error);

bool bf_has_compact_form(const BfFilter *filter);

typedef enum BfEncodingUse
{
	BF_FOR_COMPARING, /* the plain version, less its record of char(n) keys or an intersection */
	BF_FOR_WRITING,   /* the compact version if there is one, for tables and for clients */
} BfEncodingUse;

/* How a filter will be encoded. Finding that out can take a pass over its array. */
typedef struct BfEncoding
{
	BfFilter filter; /* shares the original's layers, but is BF_FORM_EMPTY if no cell is set */
	bool is_compact;
	uint32_t gap_size; /* 0 unless the cells are written as a list */
	size_t size;       /* of the body */
} BfEncoding;

/*
 * A native filter of the form BF_FORM_EMPTY keeps its family, which can only have been declared.
 * One whose arrays have become all zeros loses it, so that it equals a new filter.
 */
BfEncoding bf_plan_encoding(const BfFilter *filter, BfEncodingUse use);

/* If the cells are arrays both before and after, they may already lie anywhere within `body`. */
void bf_encode_body(const BfEncoding *encoding, uint8_t *body);

/*
 * Writes a plain header alone, without the flag of an intersection. It says that the filter is
 * empty if its form is BF_FORM_EMPTY.
 */
void bf_encode_header(const BfFilter *filter, uint8_t *header);

/* The size of the header that the filter is stored with, once it holds a key. */
size_t bf_stored_header_size(const BfFilter *filter);

uint64_t bf_checksum(BfBytes body);

/*
 * How many layers the decoders below will write to filter->layers. The answer is between 0 and
 * BF_MAX_LAYERS, even if the bytes are not a valid filter.
 */
int bf_peek_layer_count(BfBytes start);

/* Decodes and prepares a plain header at the front of `start`. The result is empty or unloaded. */
bool bf_decode_header(BfBytes start, BfKindLookup lookup, BfFilter *filter, BfError *error);

/* Does the same for either version, and checks that the body should have `body_size` bytes. */
bool bf_decode_body_header(BfBytes start, uint64_t body_size, BfKindLookup lookup, BfFilter *filter,
						   BfError *error);

/* Points a filter whose header was decoded from `body` at its cells there, if it has any. */
void bf_attach_body(BfFilter *filter, BfBytes body);

/*
 * If `body` has the parameters of `header`, from which the filter was decoded, this points the
 * filter at the cells of `body` and returns true. That is much faster than decoding it.
 */
bool bf_reattach_body(BfFilter *filter, BfBytes header, BfBytes body);

/* The one validator for bytes from outside, checksum included. The layers point into `input`. */
bool bf_decode(BfBytes input, BfKindLookup lookup, BfFilter *filter, BfError *error);

/*
 * The sort order of filters. It is defined on the plain version of the byte format: the shorter
 * body comes first, and bodies of equal length are ordered by their bytes. Users' indexes depend on
 * that. These functions find the same order without writing the bodies, which for two short lists
 * could be 500 MiB each.
 *
 * Both return a number below, at or above zero, and take filters that were decoded from bytes. The
 * first reads no cells. If it returns 0, the cells decide.
 */
int bf_compare_headers(const BfFilter *a, const BfFilter *b);

/* The headers must be equal, and the cells in memory. */
int bf_compare_cells(const BfFilter *a, const BfFilter *b);

/* Whether memcmp() of two stored bodies gives the order of their plain versions. */
bool bf_bodies_sort_as_stored(BfBytes a, BfBytes b);

#endif
