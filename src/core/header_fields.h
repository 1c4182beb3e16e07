/*
 * Where each field lies in the headers of the byte format. Only encoding.c and decoding.c include
 * this.
 */
#ifndef BF_CORE_HEADER_FIELDS_H
#define BF_CORE_HEADER_FIELDS_H

#include "core/filter.h"

static const uint8_t magic[2] = {'B', 'F'};

#define PLAIN_VERSION 1
#define COMPACT_VERSION 2

#define FLAG_EMPTY 1U
#define FLAG_DECLARED 2U /* an empty native filter has a key family */
#define FLAG_DETAIL 4U   /* the family's detail follows a compact header */
#define FLAG_INTERSECTION 8U
/* Release 1.1 set this in most compact headers that it stored, so we ignore it in a table. */
#define FLAG_OF_1_1 128U

enum PrefixOffset
{
	AT_VERSION = 2,
	AT_KIND = 3,
	AT_FLAGS = 4,
	AT_FAMILY = 5,
	AT_LAYER_COUNT = 6,
	AT_CAPACITY = 8,
	AT_ERROR_RATE = 16,
	AT_EXPANSION = 24,
	AT_VARIANT = 28,
	AT_EXTRA = 32,
};

/* A compact header has the same offsets up to AT_ERROR_RATE, except for the layer count. */
enum CompactOffset
{
	AT_COMPACT_HASHES = 6,
	AT_COMPACT_BITS = 24,
	AT_GAP_SIZE = 28,
};

enum LayerOffset
{
	AT_LAYER_BITS = 0,
	AT_LAYER_CAPACITY = 8,
	AT_LAYER_KEYS = 16,
	AT_LAYER_ERROR_RATE = 24,
	AT_LAYER_HASHES = 32,
	AT_LAYER_VARIANT = 36,
	AT_LAYER_EXTRA = 40,
};

/* A compact header has no layer record, so the layer's error rate must follow from the filter's. */
static inline double
first_layer_rate(const BfFilter *filter)
{
	return bf_kind_has(filter, BF_COUNTS_KEYS) ? filter->error_rate / 2 : filter->error_rate;
}

#endif
