/*
 * A filter in memory, and the interface that every kind of filter implements.
 *
 * A filter is a few parameters and a list of layers. Each layer is an array of cells, which are
 * bits or counters. A key is present if any layer holds it, and a new key goes into the newest
 * layer. Storage, caching, aggregates and union are written once, against BfKind, so that a new
 * kind needs no change in the SQL layer.
 *
 * Nothing in core/ or formats/ allocates memory or raises an error. The caller owns the layer list
 * and the arrays, which lets the unit tests and fuzzers run this code without a server.
 */
#ifndef BF_CORE_FILTER_H
#define BF_CORE_FILTER_H

#include "core/bits.h"
#include "core/error.h"
#include "core/family.h"
#include "core/murmur3.h"

#define BF_MAX_LAYERS 1024
#define BF_MAX_EXPANSION 32768
/* No kind with BF_GIVES_KEY_BITS has more hashes. */
#define BF_MAX_KEY_BITS 64
/* This limit keeps every sum of layer sizes far from overflow. */
#define BF_MAX_LAYER_BITS (UINT64_C(1) << 52)

/* These numbers are part of the byte format, so they must never change. */
typedef enum BfKindId
{
	BF_KIND_FIXED = 1,
	BF_KIND_SCALABLE = 2,
	BF_KIND_COUNTING = 3,
	BF_KIND_STATIC = 4,
	BF_KIND_GUAVA = 16,
	BF_KIND_SPARK = 17,
	BF_KIND_PARQUET = 18,
	BF_KIND_PYBLOOM = 19,
	BF_KIND_PYBLOOM4 = 20,
	BF_KIND_REDIS = 21,
} BfKindId;

typedef struct BfLayer
{
	/* These fields are stored. A field that the kind does not use is zero. */
	uint64_t bits; /* the number of cells */
	uint64_t capacity;
	uint64_t count; /* how many adds were new keys, if the kind counts them */
	double error_rate;
	uint64_t extra; /* each kind gives `extra` and `variant` its own meaning */
	uint32_t hashes;
	uint32_t variant;

	/* These are not stored. */
	uint64_t derived[3]; /* values that the kind's prepare() works out once, for speed */
	uint8_t *data;       /* the array, if the filter's form is BF_FORM_ARRAYS; otherwise NULL */
} BfLayer;

/* Where a filter's cells are. */
typedef enum BfForm
{
	BF_FORM_EMPTY,    /* no cell is set, so the filter needs no arrays */
	BF_FORM_ARRAYS,   /* each layer points to its array, which may still be all zeros */
	BF_FORM_LIST,     /* the array of the one layer is described by a list of its set bits */
	BF_FORM_UNLOADED, /* only the header is in memory; the cells are read through a BfSource */
} BfForm;

/* A list of set bits, which core/bit_list.h describes. */
typedef struct BfBitList
{
	const uint8_t *bytes; /* the gaps and then the directory, if the form is BF_FORM_LIST */
	uint32_t gap_size;    /* in bytes; also set in an unloaded filter that is stored as a list */
} BfBitList;

typedef struct BfKind BfKind;

typedef struct BfFilter
{
	const BfKind *kind;
	BfFamily family;
	uint64_t capacity;  /* as the user asked for it, or 0 if that is unknown */
	double error_rate;  /* likewise */
	uint32_t expansion; /* how much larger each new layer is, or 0 if the filter never grows */
	uint32_t variant;   /* each kind gives `variant` and `extra` its own meaning */
	uint64_t extra;
	/*
	 * An intersection keeps the cells that different keys set in its two filters, so its keys
	 * cannot be counted. This is never true of an empty filter, and comparisons and hashes ignore
	 * it.
	 */
	bool is_intersection;
	BfForm form;
	BfBitList list;
	int layer_count;
	BfLayer *layers;
} BfFilter;

typedef struct BfKey
{
	BfHash hash;
	BfBytes bytes; /* needed only by a kind that lacks BF_CAN_PIPELINE */
} BfKey;

/* Reads part of an array that is not in memory. The result is valid until the next read. */
typedef struct BfSource
{
	const uint8_t *(*read)(struct BfSource *source, const BfLayer *layer, uint64_t offset,
						   size_t size);
	bool is_damaged; /* set by a kind that read impossible cells; its answer is then worthless */
} BfSource;

/* Combines `size` bytes of cells from `from` into `into`. */
typedef void (*BfCombine)(uint8_t *into, const uint8_t *from, size_t size);

/*
 * What a pipeline does with its keys. There are two kinds of test because they need different
 * memory: finding a member reads all of its cells, while an absent key is usually rejected by its
 * first few.
 */
typedef enum BfWork
{
	BF_SET_KEYS,
	BF_TEST_MEMBERS,
	BF_TEST_ABSENT,
} BfWork;

/* Prefetches the cells of the key that is `coming`, and sets or tests the key that is `due`. */
typedef bool (*BfStep)(const BfFilter *filter, BfHash due, BfHash coming);

/*
 * An earlier stage of the pipeline, for a kind that must read a table to find a key's cells. It
 * prefetches the entry of the key that is `coming`, and the cells of the key that is `due`. It
 * returns where those lie, and the step then gets that in place of the key's hash.
 */
typedef BfHash (*BfLocate)(const BfFilter *filter, BfHash due, BfHash coming);

/* Whether a filter can take one more key. */
typedef enum BfFit
{
	BF_FITS,      /* the key fits into the newest layer */
	BF_MUST_GROW, /* the caller must first append the layer that `next` describes */
	BF_FULL,      /* `error` says why */
} BfFit;

/*
 * Which integers another system's filter may hold beyond the range of its key type, int4 or int8.
 * A probe must look for those, because the user names the key type and the origin never checked it.
 */
typedef enum BfWideIntegers
{
	BF_WIDE_NONE,     /* the origin has the same signed type */
	BF_WIDE_UNSIGNED, /* it stores unsigned integers in the same 4 or 8 bytes */
	BF_WIDE_INT8,     /* it hashes every integer as 8 bytes */
	BF_WIDE_DECIMAL,  /* it hashes decimal text, so an integer may have any size */
} BfWideIntegers;

/* What a kind can do. BfKind says which operations each ability requires. */
typedef enum BfAbility
{
	BF_CAN_ADD = 1 << 0,
	BF_CAN_REMOVE = 1 << 1,
	BF_CAN_COMBINE = 1 << 2, /* union and intersection */
	/* The hash alone locates a key's cells, so the key's bytes need not be kept while it waits. */
	BF_CAN_PIPELINE = 1 << 3,
	/* Each layer counts its keys, so that the filter can grow or refuse when a layer is full. */
	BF_COUNTS_KEYS = 1 << 4,
	/* Filters grow though nobody asked for it. Until one has grown, it combines as if fixed. */
	BF_GROWS_BY_DEFAULT = 1 << 5,
	/* The format records no capacity or error rate, but a layer's size puts limits on them. */
	BF_INFERS_REQUEST = 1 << 6,
	/* A filter of one layer has a compact form, and test_source() reads at most 32 kB at a time. */
	BF_CAN_COMPACT = 1 << 7,
	/* The hash alone says which bits a key sets, so keys can be added without an array. */
	BF_GIVES_KEY_BITS = 1 << 8,
	/* The header's `extra` field is free to store the detail of the key family. */
	BF_STORES_FAMILY_DETAIL = 1 << 9,
	/* A layer's count is its true number of distinct keys, so nothing has to be estimated. */
	BF_HAS_EXACT_COUNT = 1 << 10,
} BfAbility;

struct BfKind
{
	BfKindId id;
	const char *name;
	unsigned abilities;       /* a set of BfAbility */
	const char *refusal_hint; /* what to do instead, if the kind cannot add or combine */
	const char *variant_hint; /* what to do about two filters whose variants differ; may be NULL */
	int cell_bits;            /* 1, or 4 for counters */
	/* Another system's kind. Its keys are text, bytea, int4 or int8, even while it is empty. */
	bool foreign;
	BfWideIntegers wide_integers;

	/*
	 * Checks the stored fields, which may be hostile, and fills in each layer's `derived`. Once it
	 * has passed, no other operation may fail or access memory outside the arrays.
	 */
	bool (*prepare)(BfFilter *filter, BfError *error);

	/* Only for a kind in whose arrays not every pattern of bits is valid. */
	bool (*check_cells)(const BfFilter *filter, BfError *error);

	/* Only for a kind that has key families of its own, to name them in messages. */
	const char *(*write_family_name)(BfFamily family, char buffer[BF_FAMILY_NAME_SIZE]);

	/* Every kind has these. */
	BfHash (*hash)(const BfFilter *filter, BfBytes key);
	bool (*test)(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
	bool (*test_source)(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
						BfSource *source);
	uint64_t (*count_set)(const uint8_t *cells, size_t size);
	double (*current_rate)(const BfLayer *layer, uint64_t set_cells);

	/* A native kind also predicts the error rate of a layer from the number of its keys. */
	double (*expected_rate)(const BfLayer *layer, double keys);

	/* For BF_CAN_ADD, BF_CAN_REMOVE and BF_CAN_COMBINE. */
	void (*set)(const BfFilter *filter, BfLayer *layer, const BfKey *key);
	void (*unset)(const BfFilter *filter, BfLayer *layer, const BfKey *key);
	BfCombine unite;
	BfCombine intersect;

	/* For BF_CAN_PIPELINE. Without `all_cells`, it asks only for those that a test reads first. */
	void (*prefetch)(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells);

	/*
	 * For BF_COUNTS_KEYS. is_set() says whether set() would change nothing, which for most kinds is
	 * the same as test(). check_fit() is called before each new key is added.
	 */
	bool (*is_set)(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
	BfFit (*check_fit)(const BfFilter *filter, BfLayer *next, BfError *error);

	/* For BF_GIVES_KEY_BITS. It gives the positions in the array of the key's `hashes` bits. */
	void (*key_bits)(const BfLayer *layer, BfHash hash, uint32_t *bits);

	/*
	 * For BF_INFERS_REQUEST. It fills in the largest capacity and error rate for which the layer's
	 * size can have been chosen. The capacity stays 0 if there is no largest.
	 */
	void (*infer_request)(BfLayer *layer);

	/*
	 * Two optional shortcuts, which only save time. contains() is hash() and test() in one call,
	 * for a filter with arrays. choose_step() may return a pipeline step that is faster than
	 * separate calls of prefetch() and set() or test(). That step must stay valid when the filter
	 * grows.
	 */
	bool (*contains)(const BfFilter *filter, BfBytes key);
	BfStep (*choose_step)(const BfFilter *filter, BfWork work);

	/* Optional too. It must return NULL for a filter for which choose_step() does. */
	BfLocate (*choose_locate)(const BfFilter *filter);
};

/* Part of the initializer of a kind whose cells are plain bits. */
#define BF_BIT_CELLS                                                                               \
	.cell_bits = 1, .count_set = bf_bits_count, .unite = bf_bits_or, .intersect = bf_bits_and

static inline bool
bf_kind_has(const BfFilter *filter, BfAbility ability)
{
	return (filter->kind->abilities & ability) != 0;
}

/* The size of a layer's array, in bytes. */
static inline uint64_t
bf_layer_size(const BfFilter *filter, const BfLayer *layer)
{
	return (layer->bits * (uint64_t) filter->kind->cell_bits + 7) / 8;
}

static inline BfLayer *
bf_newest_layer(const BfFilter *filter)
{
	return &filter->layers[filter->layer_count - 1];
}

/* Whether the filter keeps its error rate by adding layers, and so cannot be combined. */
static inline bool
bf_is_layered(const BfFilter *filter)
{
	return filter->layer_count > 1 ||
		   (filter->expansion != 0 && !bf_kind_has(filter, BF_GROWS_BY_DEFAULT));
}

static inline BfKey
bf_make_key(const BfFilter *filter, BfBytes bytes)
{
	return (BfKey){filter->kind->hash(filter, bytes), bytes};
}

/* Tests a key against a filter whose arrays are in memory. */
static inline bool
bf_filter_test(const BfFilter *filter, const BfKey *key)
{
	/* The newest layer is the largest, so it holds most members. */
	for (int i = filter->layer_count - 1; i >= 0; i--)
		if (filter->kind->test(filter, &filter->layers[i], key))
			return true;
	return false;
}

/* Tests a key against a filter whose arrays are read through `source`. */
bool bf_filter_test_source(const BfFilter *filter, const BfKey *key, BfSource *source);

/*
 * Adds a key to a filter whose arrays are in memory. Any result but BF_FITS means that nothing
 * has changed. After BF_MUST_GROW, append `next`, prepare the filter and call this again. Pass
 * `is_new` if the filter is already known not to hold the key.
 */
BfFit bf_filter_add(BfFilter *filter, bool is_new, const BfKey *key, BfLayer *next, BfError *error);

/* Fails with the kind's hint if it lacks the ability. `action` completes "cannot ...". */
bool bf_check_ability(const BfFilter *filter, BfAbility ability, const char *action,
					  BfError *error);

/* Runs the checks that all kinds share, and then the kind's prepare(). */
bool bf_filter_prepare(BfFilter *filter, BfError *error);

/* Checks the arrays that a filter was just pointed at, if its kind has anything to check. */
static inline bool
bf_check_cells(const BfFilter *filter, BfError *error)
{
	return filter->kind->check_cells == NULL || filter->kind->check_cells(filter, error);
}

/* Whether no cell is set. Unlike a look at the form, this also recognizes arrays of zeros. */
bool bf_filter_is_empty(const BfFilter *filter);

/* The size of all of the filter's arrays together, in bytes. */
uint64_t bf_filter_data_size(const BfFilter *filter);

/* Points the layers at arrays that lie end to end from `data` on. */
void bf_filter_attach(BfFilter *filter, uint8_t *data);

/* Makes the layers forget their arrays, and gives the filter a form that has none. */
void bf_filter_detach(BfFilter *filter, BfForm form);

#endif
