/*
 * Finds a filter's shape and cells, and a key's cells. Fixed filters, counting filters and scalable
 * filters of one layer all place keys in the same way, so they share the native shapes.
 */
#include "postgres.h"

#include "slices/shape.h"

#include "access/detoast.h"
#include "core/bit_list.h"
#include "core/layout/lanes.h"
#include "formats/format.h"
#include "keys/key_array.h"
#include "keys/keys.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "value/value.h"

#define PARQUET_BLOCK_BITS 256

static BfShapeKind
shape_kind_of(const BfFilter *filter)
{
	if (filter->layer_count != 1 || filter->layers->bits > PG_UINT32_MAX)
		return BF_SHAPE_UNSLICED;
	switch (filter->kind->id)
	{
		case BF_KIND_FIXED:
		case BF_KIND_SCALABLE:
		case BF_KIND_COUNTING:
			return BF_SHAPE_NATIVE;
		case BF_KIND_PARQUET:
			return BF_SHAPE_PARQUET;
		default:
			return BF_SHAPE_UNSLICED;
	}
}

/* A list has at least a byte for each set bit. A counter may have several of those. */
static void
list_cells(const BfFilter *filter, BfRowCells *row)
{
	uint32 *cells = palloc(filter->list.gap_size * sizeof(uint32));
	int shift = pg_rightmost_one_pos32(filter->kind->cell_bits);
	uint64 last = PG_UINT64_MAX;
	size_t count = 0;

	for (BfSetBits walk = bf_walk_set_bits(filter); bf_next_listed_bit(&walk);
		 last = walk.bit >> shift)
	{
		cells[count] = walk.bit >> shift;
		count += walk.bit >> shift != last;
	}
	row->cells = cells;
	row->set_count = count;
}

BfRowCells
bf_row_cells(Datum datum, bool is_null)
{
	if (is_null)
		return (BfRowCells){.shape.kind = BF_SHAPE_NULL};
	if (toast_raw_datum_size(datum) > BF_MAX_SLICED_SIZE)
		return (BfRowCells){.shape.kind = BF_SHAPE_UNSLICED};

	const BfFilter *filter = bf_detoast_filter(datum);
	const BfLayer *layer = filter->layers;
	BfRowCells row = {.shape.kind = shape_kind_of(filter)};

	if (row.shape.kind == BF_SHAPE_UNSLICED)
		return row;
	row.shape.family = filter->family;
	if (filter->form == BF_FORM_EMPTY)
		return row;

	row.shape.cells = layer->bits;
	row.shape.hashes = layer->hashes;
	if (filter->form == BF_FORM_LIST)
	{
		list_cells(filter, &row);
		return row;
	}
	row.bits = layer->data;
	if (filter->kind->id == BF_KIND_COUNTING)
	{
		uint8 *bits = palloc0(layer->bits / 8);

		bf_counting_flatten(layer, bits);
		row.bits = bits;
	}
	row.set_count = bf_bits_count(row.bits, layer->bits / 8);
	return row;
}

static BfFilter
filter_of_shape(const BfShape *shape)
{
	return (BfFilter){
		.kind = bf_kind_by_id(shape->kind == BF_SHAPE_PARQUET ? BF_KIND_PARQUET : BF_KIND_FIXED),
		.family = shape->family};
}

static void
read_keys(BfHashedKeys *hashed, const BfShape *shape, BfKeyArray *keys, Oid collation)
{
	BfFilter filter = filter_of_shape(shape);
	BfKeyReader reader;
	Datum value;
	BfBytes bytes;

	bf_key_reader_init(&reader, ARR_ELEMTYPE(keys->array), collation);
	bf_key_reader_set_filter(&reader, &filter);
	while (bf_key_array_next(keys, &value))
		if (bf_read_key(&reader, value, &bytes))
			hashed->hashes[hashed->count++] = filter.kind->hash(&filter, bytes);
	hashed->lacks_some = hashed->count < keys->count;
}

/* Whether an error is about the key, rather than a cancellation or a lack of resources. */
static bool
blames_the_key(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION ||
		   code == ERRCODE_DATATYPE_MISMATCH || code == ERRCODE_INDETERMINATE_COLLATION ||
		   code == ERRCODE_FEATURE_NOT_SUPPORTED;
}

/*
 * A key that does not suit a filter is an error only if the query gets as far as that filter's row.
 * The row may be deleted, or another condition may reject it first, and the index cannot tell. So
 * we catch the error here. The scan then returns the rows, and probing one raises the error again.
 *
 * That needs no subtransaction, which a parallel query could not start. Reading a key only parses
 * and converts values. It changes nothing, and a resource owner frees any cache entry that it held.
 */
BfHashedKeys *
bf_hash_keys(const BfShape *shape, Datum array, Oid collation)
{
	MemoryContext context = CurrentMemoryContext;
	BfKeyArray keys;

	bf_key_array_begin(&keys, array);

	BfHashedKeys *hashed =
		MemoryContextAllocHuge(context, sizeof(BfHashedKeys) + keys.count * sizeof(BfHash));
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(caller, "bf_slices keys");

	memset(hashed, 0, sizeof(BfHashedKeys));
	CurrentResourceOwner = owner;
	PG_TRY();
	{
		read_keys(hashed, shape, &keys, collation);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = caller;
		if (!blames_the_key(geterrcode()))
			PG_RE_THROW();
		FlushErrorState();
		hashed->are_unsuitable = true;
	}
	PG_END_TRY();

	CurrentResourceOwner = caller;
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, !hashed->are_unsuitable, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, !hashed->are_unsuitable, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, !hashed->are_unsuitable, false);
	ResourceOwnerDelete(owner);
	return hashed;
}

bool
bf_shape_layer(const BfShape *shape, BfLayer *layer)
{
	BfError error;

	*layer = (BfLayer){.bits = shape->cells, .hashes = shape->hashes};
	if (shape->kind == BF_SHAPE_PARQUET)
		return shape->cells % PARQUET_BLOCK_BITS == 0;
	return bf_lanes_prepare(layer, &error);
}

/* Stands in for a Parquet filter's array, and notes which block a probe asks for. */
typedef struct BlockFinder
{
	BfSource source;
	uint64 offset;
	uint8 block[PARQUET_BLOCK_BITS / 8];
} BlockFinder;

static const uint8_t *
note_block(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	BlockFinder *finder = (BlockFinder *) source;

	finder->offset = offset;
	return finder->block;
}

/*
 * We ask the kind itself, so that Parquet's rules are written only once. A probe shows which block
 * the key has, and adding the key to a filter of one block shows which bits it has there.
 */
static int
parquet_cells(const BfShape *shape, const BfLayer *layer, BfHash hash, uint32 *cells)
{
	BfFilter filter = filter_of_shape(shape);
	BfKey key = {.hash = hash};
	BlockFinder finder = {.source.read = note_block};
	BfLayer one_block = {.bits = PARQUET_BLOCK_BITS, .data = finder.block};
	int count = 0;

	/* A key that is found in a block of zeros, as NaN is, needs no cells at all. */
	if (filter.kind->test_source(&filter, layer, &key, &finder.source))
		return 0;

	filter.kind->set(&filter, &one_block, &key);
	for (size_t byte = 0; byte < sizeof(finder.block); byte += sizeof(uint64))
		for (uint64 word = bf_load64(finder.block + byte); word != 0; word &= word - 1)
			cells[count++] = (finder.offset + byte) * 8 + pg_rightmost_one_pos64(word);
	return count;
}

int
bf_key_cells(const BfShape *shape, const BfLayer *layer, BfHash hash, uint32 *cells)
{
	if (shape->kind == BF_SHAPE_PARQUET)
		return parquet_cells(shape, layer, hash, cells);

	uint32 block_start = bf_locate_run(layer, hash).block * bf_block_size(layer) * 8;

	bf_run_cells(layer, hash, cells);
	for (int i = 0; i < shape->hashes; i++)
		cells[i] += block_start;
	return shape->hashes;
}
