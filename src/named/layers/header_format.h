/*
 * The bytes of a named filter's header, and which page holds what. Like the core, this module uses
 * only the C library and neither allocates nor raises, so it can be fuzzed without a server.
 *
 * The state record holds the status and the counts. It is followed by the traits, by the header of
 * the value format with every count zero, and by an expiring filter's ages. A header that is stored
 * in a relation ends with its placement, which says where each layer's pages are. A dumped header
 * has none, and nor has one that a release before 2.0 stored: its layers follow it without gaps.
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
#define BF_PLACEMENT_SIZE 40
#define BF_MAX_HEADER_SIZE                                                                         \
	(BF_STATE_SIZE + BF_TRAITS_SIZE + BF_MARK_SIZE + BF_PREFIX_SIZE + BF_PLACEMENT_SIZE +          \
	 (size_t) BF_MAX_LAYERS * (BF_LAYER_RECORD_SIZE + sizeof(uint32_t)))

/* PostgreSQL's limit for a relation. */
#define BF_MAX_PAGES UINT32_C(0xfffffffe)
#define BF_MAX_NAMED_SIZE ((uint64_t) BF_MAX_PAGES * BF_MAX_BLOCK_SIZE)

/* These numbers are stored. */
typedef enum BfStatus
{
	BF_STATUS_MISSING = 0,   /* there is no header, or it only leads to the next generation */
	BF_STATUS_READY = 1,     /* the only state in which a filter answers */
	BF_STATUS_LOST = 2,      /* its keys are gone, and only its parameters are left */
	BF_STATUS_RESTORING = 3, /* some rows have come, but not the last */
} BfStatus;

/* The counts, which change without a new revision. room.h explains the first three. */
typedef struct BfTally
{
	uint64_t sealed_keys;   /* keys that take no room in the current layer; 0 if keys expire */
	uint64_t keys;          /* those that do */
	uint64_t claimed;       /* room there that may hold keys which are not counted yet */
	uint64_t newest_folded; /* the full ID of the newest transaction whose keys lost that ID */
	uint64_t pending;       /* the entries of the pending table, whatever became of them */
} BfTally;

/* Consecutive pages. There are none if the count is 0. */
typedef struct BfExtent
{
	uint32_t first;
	uint32_t count;
} BfExtent;

/* Where a generation's pages are, besides those of its layers. generation.h explains it. */
typedef struct BfPlacement
{
	bool is_stored;
	bool is_unfinished; /* it is being built, so its transaction cannot commit */
	bool is_hidden;     /* for now, all but its builder read the generation before it */
	bool is_soiled;     /* the current layer is empty, but a later generation wrote to its pages */
	bool pending_in_fork; /* release 1.1 left pending keys in the vm fork */
	uint32_t next_page;   /* the header of the next generation, or 0 */
	uint32_t next_xid;    /* the transaction that made that one */
	BfExtent pending;
	uint32_t route_salt; /* varies which keys share a page of the pending table */
	BfExtent rows; /* during a restore, where page 1 of the dump goes, and the pages after it */
	uint64_t removed_rows; /* of an index: about how many VACUUM has removed since it was built */
} BfPlacement;

/* As the count of `rows`, this stands for all further pages, which are then not free. */
#define BF_TO_THE_END UINT32_MAX

#define BF_MAX_EXPIRING_LAYERS 110

/* Times are in microseconds, and moments count from the year 2000, as in PostgreSQL. */
#define BF_MIN_TTL INT64_C(1000000)
#define BF_MAX_TTL (INT64_C(1000) * 360 * 86400 * BF_MIN_TTL)
#define BF_NEVER (-(INT64_C(1) << 62))

/* What an index keeps of a key type that ALTER TYPE can change. keys_index explains it. */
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

/* What a filter has besides its sizes. */
typedef struct BfTraits
{
	bool transactional;
	bool holds_intersection; /* one was merged into it, so its bits overstate its keys */
	BfFamily declared_family;
	BfTypeMark key_type;

	/* A shard takes only its share of the keys. For any other filter, both numbers are 0. */
	uint16_t shard_number;
	uint16_t shard_count;
	bool may_be_unmarked_shard; /* a release before 2.0 made it, and knew shards by name alone */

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
	int64_t ttl;           /* the traits' ttl as one number, or 0 */
	int current;           /* the layer that takes keys; unless keys expire, that is the last */
	BfFilter filter;       /* has no arrays, and has no layers if the parameters are not known */
	int64_t newest_period; /* of all layers, or 0 if keys never expire */
	BfPlacement placement;
	uint32_t first_page[BF_MAX_LAYERS];    /* of each layer, or 0 if it has no pages yet */
	uint32_t first_row[BF_MAX_LAYERS + 1]; /* the same as a dump numbers them, and then the end */
	BfAge ages[BF_MAX_EXPIRING_LAYERS];    /* if keys expire */
} BfHeader;

/* Returns the ttl with months of 30 days, as intervals compare; or -1 if it is out of range. */
int64_t bf_ttl_of(const BfTraits *traits);

/* How many pages the header and the layers need. */
static inline uint32_t
bf_page_count(const BfHeader *header)
{
	return header->first_row[header->filter.layer_count];
}

static inline BfExtent
bf_layer_extent(const BfHeader *header, int layer)
{
	return (BfExtent){header->first_page[layer],
					  header->first_row[layer + 1] - header->first_row[layer]};
}

/* A non-scaling filter keeps its one layer for good. */
static inline bool
bf_is_non_scaling(const BfHeader *header)
{
	return header->filter.expansion == 0;
}

static inline bool
bf_may_have_pending(const BfHeader *header)
{
	return header->placement.pending.count > 0 || header->placement.pending_in_fork;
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

/* The period that a key belongs to if it is added now. */
static inline int64_t
bf_period_of_new_keys(const BfHeader *header, int64_t now)
{
	return header->ttl > 0 && now >= header->newest_period + header->ttl / 4
			   ? now
			   : header->newest_period;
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

/* Whether the bits on a layer's pages count. */
static inline bool
bf_layer_is_live(const BfHeader *header, int layer, int64_t now)
{
	return !bf_layer_has_expired(header, layer, now) &&
		   !(header->placement.is_soiled && layer == header->current);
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

/* How many keys the current layer may be holding, those of unsettled claims included. */
static inline uint64_t
bf_current_load(const BfHeader *header)
{
	return header->tally.keys + header->tally.claimed;
}

/* How many more keys may be claimed in the current layer. */
static inline uint64_t
bf_room_left(const BfHeader *header)
{
	uint64_t capacity = bf_current_layer(header)->capacity;
	/* The pending keys of a non-scaling filter have no other layer to go to. */
	uint64_t taken =
		bf_current_load(header) + (bf_is_non_scaling(header) ? header->tally.pending : 0);

	return capacity > taken ? capacity - taken : 0;
}

/* Returns the number of the layer that a dump's page belongs to, or -1. */
int bf_layer_of_row(const BfHeader *header, uint32_t page);

/*
 * Returns a hash of the parameters, with the key family's number as its low byte. Each dumped row
 * carries it, so that the rows of different filters cannot be mixed.
 */
uint64_t bf_fingerprint_of(const BfFilter *filter, BfTraits traits);

static inline uint64_t
bf_fingerprint(const BfHeader *header)
{
	return bf_fingerprint_of(&header->filter, header->traits);
}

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

/* Works out `ttl`, `newest_period` and `first_row`. Fails if a relation cannot hold the layers. */
bool bf_header_derive(BfHeader *header, BfError *error);

/* Makes it the header of an empty filter with the same parameters and no pages. */
void bf_header_forget_keys(BfHeader *header);

size_t bf_header_length(const BfHeader *header);
void bf_header_encode(const BfHeader *header, uint8_t *stored);
void bf_tally_encode(const BfTally *tally, uint8_t *bytes);
void bf_tally_decode(const uint8_t *bytes, BfHeader *header);

/* Returns the header's size according to its state record, but at most BF_MAX_HEADER_SIZE. */
size_t bf_header_peek_length(const uint8_t *state);

/*
 * Decodes and validates bytes that anyone may have forged. header->filter.layers needs room for
 * stored.size / BF_LAYER_RECORD_SIZE layers.
 */
bool bf_header_decode(BfBytes stored, BfHeader *header, BfError *error);

#endif
