/*
 * The bytes of a named filter's header, and which page holds what. Like the core, this module uses
 * only the C library and neither allocates nor raises, so it can be fuzzed without a server.
 *
 * The header has two parts. The state record holds the status and the counts. The description is
 * the header of the value format, with every count zero. After the header's pages come the layers,
 * oldest first, with one block on each page.
 *
 * That is layout 1. A filter that has traits uses layout 2, in which they come before the
 * description, and an expiring filter's ages after it.
 */
#ifndef BF_NAMED_LAYERS_HEADER_FORMAT_H
#define BF_NAMED_LAYERS_HEADER_FORMAT_H

#include "core/encoding.h"
#include "core/layout/lanes.h"

#define BF_HEADER_PAGE 0
#define BF_STATE_SIZE 72
#define BF_REVISION_OFFSET 8
#define BF_TALLY_OFFSET 32
#define BF_TALLY_SIZE 40
#define BF_TRAITS_SIZE 32
#define BF_MARK_SIZE 12
#define BF_AGE_SIZE 24
#define BF_MAX_HEADER_SIZE                                                                         \
	(BF_STATE_SIZE + BF_TRAITS_SIZE + BF_MARK_SIZE + BF_PREFIX_SIZE +                              \
	 (size_t) BF_MAX_LAYERS * BF_LAYER_RECORD_SIZE)

/* PostgreSQL's limit for a relation. */
#define BF_MAX_PAGES UINT32_C(0xfffffffe)
#define BF_MAX_NAMED_SIZE ((uint64_t) BF_MAX_PAGES * BF_MAX_BLOCK_SIZE)

/* These numbers are stored. */
typedef enum BfStatus
{
	BF_STATUS_MISSING = 0,   /* there is no header */
	BF_STATUS_READY = 1,     /* the only state in which a filter answers */
	BF_STATUS_LOST = 2,      /* its keys are gone, and only its parameters are left */
	BF_STATUS_RESTORING = 3, /* some rows have come, but not the last */
} BfStatus;

/* The header's counts. room.h explains them. */
typedef struct BfTally
{
	uint64_t sealed_keys; /* new keys in the sealed layers; 0 if keys expire */
	uint64_t keys;        /* new keys in the current layer */
	uint64_t claimed;     /* room there that may hold keys which are not counted yet */
	uint64_t limit;       /* what keys + claimed may reach; 0 stands for the layer's capacity */
} BfTally;

/* An expiring filter changes its list of layers in place, so that must fit in the first page. */
#define BF_MAX_EXPIRING_LAYERS 110

/* Times are in microseconds, and moments count from the year 2000, as in PostgreSQL. */
#define BF_MIN_TTL INT64_C(1000000)
#define BF_MAX_TTL (INT64_C(1000) * 360 * 86400 * BF_MIN_TTL)
#define BF_NEVER (-(INT64_C(1) << 62))

/* What an index keeps of a key type that ALTER TYPE can change. lookup/index_type.h explains it. */
typedef struct BfTypeMark
{
	bool is_set;
	uint32_t labels; /* how many enum labels the digest covers */
	uint64_t digest;
} BfTypeMark;

/* No type has so many labels, so an index with this mark answers only once it has been rebuilt. */
#define BF_BROKEN_MARK ((BfTypeMark){.is_set = true, .labels = UINT32_MAX})

static inline bool
bf_same_mark(BfTypeMark a, BfTypeMark b)
{
	return a.is_set == b.is_set && a.labels == b.labels && a.digest == b.digest;
}

/* What a filter has besides its sizes. A filter of bf.reserve has them all zero. */
typedef struct BfTraits
{
	bool transactional;
	bool holds_intersection; /* one was merged into it, so its bits overstate its keys */
	BfFamily declared_family;
	BfTypeMark key_type;

	/* The ttl is kept as the interval that was given. It is zero if keys never expire. */
	int32_t ttl_months;
	int32_t ttl_days;
	int64_t ttl_time;
} BfTraits;

/* What an expiring filter knows of each layer. growth.c explains how it is used. */
typedef struct BfAge
{
	int64_t period; /* when the period began in which the layer got its keys, or BF_NEVER */
	uint64_t keys;  /* as counted when the layer was sealed */
	uint32_t stamp; /* a page with another stamp is left over from an earlier use, and is empty */
} BfAge;

/* A header in memory. */
typedef struct BfHeader
{
	BfStatus status;
	uint32_t revision;    /* changes whenever anything but the tally does */
	uint64_t fingerprint; /* of the parameters; during a restore, of those that its rows have */
	BfTally tally;
	BfTraits traits;
	int64_t ttl;     /* the traits' ttl as one number, or 0 */
	int current;     /* the layer that takes keys; unless keys expire, that is the last */
	BfFilter filter; /* has no arrays, and has no layers if the parameters are not known */
	uint32_t first_page[BF_MAX_LAYERS + 1]; /* of each layer, and then the number of pages */
	BfAge ages[BF_MAX_EXPIRING_LAYERS];     /* if keys expire */
} BfHeader;

/* Returns the ttl with months of 30 days, as intervals compare; or -1 if it is out of range. */
int64_t bf_ttl_of(const BfTraits *traits);

static inline uint32_t
bf_page_count(const BfHeader *header)
{
	return header->first_page[header->filter.layer_count];
}

static inline BfLayer *
bf_current_layer(const BfHeader *header)
{
	return &header->filter.layers[header->current];
}

/* The family that keys are read as. It is declared, or set by the first add, or not known yet. */
static inline BfFamily
bf_header_family(const BfHeader *header)
{
	return header->filter.family != BF_FAMILY_NONE ? header->filter.family
												   : header->traits.declared_family;
}

/* A filter whose keys never expire has one period, 0, which never ends. */
static inline int64_t
bf_current_period(const BfHeader *header)
{
	return header->ttl > 0 ? header->ages[header->current].period : 0;
}

static inline bool
bf_period_is_over(const BfHeader *header, int64_t now)
{
	return header->ttl > 0 && now >= bf_current_period(header) + header->ttl / 4;
}

static inline bool
bf_period_has_expired(const BfHeader *header, int64_t period, int64_t now)
{
	return header->ttl > 0 && now >= period + header->ttl / 4 + header->ttl;
}

static inline bool
bf_layer_has_expired(const BfHeader *header, int layer, int64_t now)
{
	return header->ttl > 0 && bf_period_has_expired(header, header->ages[layer].period, now);
}

static inline uint32_t
bf_layer_stamp(const BfHeader *header, int layer)
{
	return header->ttl > 0 ? header->ages[layer].stamp : 0;
}

/* A filter gets its key family no later than its first key. */
static inline bool
bf_may_hold_keys(const BfHeader *header)
{
	return header->status == BF_STATUS_READY && header->filter.family != BF_FAMILY_NONE;
}

static inline uint64_t
bf_current_limit(const BfHeader *header)
{
	return header->tally.limit > 0 ? header->tally.limit : bf_current_layer(header)->capacity;
}

/* How many more keys may be claimed in the current layer. */
static inline uint64_t
bf_room_left(const BfHeader *header)
{
	uint64_t limit = bf_current_limit(header);
	uint64_t used = header->tally.keys + header->tally.claimed;

	return limit > used ? limit - used : 0;
}

/* How many keys the current layer may be holding, those of unsettled claims included. */
static inline uint64_t
bf_current_load(const BfHeader *header)
{
	uint64_t capacity = bf_current_layer(header)->capacity;
	uint64_t room = bf_room_left(header);

	return capacity > room + header->tally.keys ? capacity - room : header->tally.keys;
}

/* Returns the layer that a page belongs to, or NULL for a page of the header or past the end. */
const BfLayer *bf_layer_of_page(const BfHeader *header, uint32_t page);

/*
 * Returns a hash of the parameters, with the key family's number as its low byte. Each dumped row
 * carries it, so that the rows of different filters cannot be mixed.
 */
uint64_t bf_fingerprint(const BfHeader *header);

static inline BfFamily
bf_fingerprint_family(uint64_t fingerprint)
{
	return (BfFamily) (fingerprint & 0xff);
}

static inline bool
bf_same_parameters(uint64_t fingerprint, uint64_t other)
{
	return fingerprint >> 8 == other >> 8;
}

/* Works out `ttl` and the pages of a prepared filter, or fails if a relation cannot hold them. */
bool bf_header_place(BfHeader *header, BfError *error);

/* Makes it the header of an empty filter with the same parameters. The caller sets the status. */
void bf_header_forget_keys(BfHeader *header);

size_t bf_header_length(const BfHeader *header);
void bf_header_encode(const BfHeader *header, uint8_t *stored);
void bf_tally_encode(const BfTally *tally, uint8_t *bytes);
BfTally bf_tally_decode(const uint8_t *bytes);

/* Returns the header's size according to its state record, but at most BF_MAX_HEADER_SIZE. */
size_t bf_header_peek_length(const uint8_t *state);

/*
 * Decodes and validates bytes that anyone may have forged. header->filter.layers needs room for
 * stored.size / BF_LAYER_RECORD_SIZE layers.
 */
bool bf_header_decode(BfBytes stored, BfHeader *header, BfError *error);

#endif
