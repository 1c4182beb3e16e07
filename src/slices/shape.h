/*
 * Everything that the index knows about filters.
 *
 * Two filters have the same shape if every key is read in the same way for both, and owns the same
 * cells in both. Rows of one shape can share slices. Rows with no filter, and those whose filter we
 * cannot slice, each have a shape of their own, which has no cells.
 */
#ifndef BF_SLICES_SHAPE_H
#define BF_SLICES_SHAPE_H

#include "core/layout/lanes.h"

/*
 * A larger value is not sliced. A merge needs several rows in memory, and a table cannot have so
 * many of these that probing each of them hurts.
 */
#define BF_MAX_SLICED_SIZE ((Size) 4 * 1024 * 1024)

/* No key owns more cells than this in a filter that we slice. */
#define BF_MAX_KEY_CELLS BF_MAX_LANES

/* These numbers are stored. */
typedef enum BfShapeKind
{
	BF_SHAPE_NULL = 1,
	BF_SHAPE_UNSLICED = 2,
	BF_SHAPE_NATIVE = 3,
	BF_SHAPE_PARQUET = 4,
} BfShapeKind;

/* It is stored, and has no padding, so shapes can be compared as bytes. */
typedef struct BfShape
{
	uint64 family;
	uint32 cells; /* 0 for an empty filter */
	uint16 hashes;
	uint16 kind;
} BfShape;

StaticAssertDecl(sizeof(BfShape) == 16 && offsetof(BfShape, cells) == 8 &&
					 offsetof(BfShape, kind) == 14,
				 "existing indexes store this layout");

/* One row's filter, as a shape and the cells that are set. */
typedef struct BfRowCells
{
	BfShape shape;
	uint64 set_count;

	/* One of these is set, depending on how the filter is stored, unless it has no cells. */
	const uint8 *bits;   /* a bit for each cell */
	const uint32 *cells; /* the set ones, in rising order */
} BfRowCells;

/* The result may point into the datum, or into the current memory context. */
BfRowCells bf_row_cells(Datum datum, bool is_null);

/* An array of keys, as the filters of one kind and family read them. */
typedef struct BfHashedKeys
{
	bool are_unsuitable; /* probing such a filter might raise an error; the rest is not valid */
	bool lacks_some;     /* a key was left out, being NULL or a value that no such filter holds */
	int count;
	BfHash hashes[FLEXIBLE_ARRAY_MEMBER];
} BfHashedKeys;

/* The shape must be native or Parquet's. The caller must not hold a lock on any buffer. */
BfHashedKeys *bf_hash_keys(const BfShape *shape, Datum array, Oid collation);

/* Works out once what bf_key_cells() needs. Returns false if no filter can have this shape. */
bool bf_shape_layer(const BfShape *shape, BfLayer *layer);

/* Lists the cells that are all set in a filter that holds the key, and returns their number. */
int bf_key_cells(const BfShape *shape, const BfLayer *layer, BfHash hash, uint32 *cells);

#endif
