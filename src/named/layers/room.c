#include "postgres.h"

#include "named/layers/room.h"

#include "core/bits.h"
#include "core/layout/census.h"
#include "core/layout/sizing.h"
#include "core/stats.h"
#include "named/layers/block.h"
#include "named/layers/files.h"
#include "named/layers/growth.h"
#include "value/adder.h"

/*
 * Adds wait while abandoned claims are checked, so that reads at most this many pages of a layer.
 * They give its number of keys to within 0.03%.
 */
#define SAMPLED_PAGES 4096

/* Locks the header page, and reads its counts into named->header.tally. */
static Buffer
lock_tally(BfNamed *named)
{
	Buffer header_buffer = bf_page_pin(named->relation, BF_HEADER_PAGE, NULL);

	LockBuffer(header_buffer, BUFFER_LOCK_EXCLUSIVE);
	named->header.tally =
		bf_tally_decode(bf_page_block(BufferGetPage(header_buffer)) + BF_TALLY_OFFSET);
	return header_buffer;
}

/* Puts the bytes of named->header.tally that have changed, if any, into the record. */
static void
edit_tally(BfNamed *named, Buffer header_buffer, BfRecord *record)
{
	Page page = BufferGetPage(header_buffer);
	const uint8 *stored = bf_page_block(page) + BF_TALLY_OFFSET;
	uint8 tally[BF_TALLY_SIZE];
	int start = 0;
	int end = BF_TALLY_SIZE;

	bf_tally_encode(&named->header.tally, tally);
	while (start < end && tally[start] == stored[start])
		start++;
	while (start < end && tally[end - 1] == stored[end - 1])
		end--;
	if (start < end)
		bf_edit_write(bf_record_edit(record, header_buffer, bf_page_block_size(page)),
					  BF_TALLY_OFFSET + start, tally + start, end - start);
}

/* Stores named->header.tally and unlocks the page. The commit will wait for it, as for bits. */
static void
store_tally(BfNamed *named, Buffer header_buffer)
{
	BfRecord record;

	bf_record_begin(&record, named->relation, true);
	edit_tally(named, header_buffer, &record);

	XLogRecPtr written = bf_record_finish(&record);

	UnlockReleaseBuffer(header_buffer);
	bf_commit_after(named->relation, written);
}

uint64
bf_room_claim(BfNamed *named, uint64 wanted)
{
	Buffer header_buffer = lock_tally(named);
	uint64 granted = Min(wanted, bf_room_left(&named->header));

	named->header.tally.claimed += granted;
	store_tally(named, header_buffer);
	return granted;
}

void
bf_room_settle(BfNamed *named, uint64 claimed, uint64 added)
{
	Buffer header_buffer = lock_tally(named);

	named->header.tally.claimed -= claimed;
	named->header.tally.keys += added;
	store_tally(named, header_buffer);
}

Buffer
bf_room_count_key(BfNamed *named, BfRecord *record)
{
	Buffer header_buffer = lock_tally(named);

	if (bf_room_left(&named->header) == 0)
	{
		UnlockReleaseBuffer(header_buffer);
		return InvalidBuffer;
	}
	named->header.tally.keys++;
	edit_tally(named, header_buffer, record);
	return header_buffer;
}

/*
 * Counts the bits on up to `most_pages` evenly spaced pages of the current layer. Given the array
 * of an equal layer, it counts those that the union of the two would have.
 */
static BfCensusResult
take_census(BfNamed *named, uint64 most_pages, const uint8 *other)
{
	const BfHeader *header = &named->header;
	BfCensus census = {.layer = bf_current_layer(header)};
	uint64 pages = bf_block_count(census.layer);
	uint64 samples = Min(pages, most_pages);
	size_t size = bf_block_size(census.layer);

	for (uint64 i = 0; i < samples; i++)
	{
		uint64 index = i * pages / samples;
		uint8 block[BF_PAGE_CAPACITY] = {0};

		bf_block_copy(named, header->current, index, NULL, block);
		if (other != NULL)
			bf_bits_or(block, other + index * size, size);
		bf_census_add_block(&census, bf_bits_count(block, size));
	}
	return bf_census_result(&census);
}

/*
 * Replaces the abandoned claims by what a census has found.
 *
 * The counted keys are certainly there, so the layer can have at most the room that they leave. The
 * census may find less. The difference stays claimed, and is checked again when the rest is used
 * up. By then it may be free, because repeating an interrupted load evens the pages out.
 */
static void
apply_census(BfNamed *named, BfCensusResult census)
{
	Buffer header_buffer = lock_tally(named);
	BfTally *tally = &named->header.tally;
	uint64 limit = bf_current_limit(&named->header);
	uint64 possible_room = census.room > 0 && limit > tally->keys ? limit - tally->keys : 0;

	tally->keys = Max(tally->keys, census.keys);
	tally->limit = tally->keys + possible_room;
	tally->claimed = possible_room - Min(census.room, possible_room);
	store_tally(named, header_buffer);
}

bool
bf_room_suffices(BfNamed *named, uint64 wanted)
{
	const BfTally *tally = &named->header.tally;

	if (bf_room_left(&named->header) < wanted && tally->claimed > 0)
	{
		BfCensusResult census = take_census(named, SAMPLED_PAGES, NULL);

		/* Only a claim can have brought keys that were not counted. */
		census.keys = Min(census.keys, tally->keys + tally->claimed);
		apply_census(named, census);
	}
	return bf_room_left(&named->header) >= wanted;
}

void
bf_refuse_full_filter(const BfNamed *named)
{
	const BfFilter *filter = &named->header.filter;
	const char *name = RelationGetRelationName(named->relation);

	if (bf_growth_of(&named->header)->has_one_layer)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("non-scaling filter \"%s\" is full", name),
				errdetail("Its capacity is %llu keys.", (unsigned long long) filter->capacity),
				errhint("Reserve a larger filter, or a scaling one."));
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("filter \"%s\" cannot grow enough to take these keys", name),
			errdetail("With a capacity of %llu and an expansion of %u, it would need more layers, "
					  "or larger ones, than a filter can have.",
					  (unsigned long long) filter->capacity, filter->expansion),
			errhint("Create a filter with a larger capacity and an expansion of 2."));
}

void
bf_room_grow(BfNamed *named)
{
	BfHeader *header = &named->header;
	const BfGrowth *growth = bf_growth_of(header);
	BlockNumber old_end = bf_page_count(header);
	BfError error;

	if (growth->has_one_layer)
		bf_refuse_full_filter(named);

	/* Until the layer is on disk, an error must not leave a layout that passes for current. */
	header->status = BF_STATUS_MISSING;
	bf_named_reserve_layers(named, header->filter.layer_count + 1);
	if (!growth->open_layer(header, bf_expiry_clock(named), &error))
		bf_refuse_full_filter(named);
	if (bf_page_count(header) > old_end)
	{
		bf_check_room_for_pages(named->relation, bf_page_count(header));
		bf_file_allocate(named->relation, header, old_end);
	}
	header->status = BF_STATUS_READY;
	bf_header_write(named);
}

void
bf_room_unite_block(BfNamed *named, BlockNumber page, BfBytes block)
{
	/* A union that sets no bit must leave the count exact. */
	if (!bf_page_unite(named->relation, page, block, true))
		return;

	/* Nobody knows how many keys a union brings, so it claims the whole layer. */
	Buffer header_buffer = lock_tally(named);

	named->header.tally.claimed = bf_current_limit(&named->header);
	store_tally(named, header_buffer);
	bf_page_unite(named->relation, page, block, false);
}

static bool
is_overfull(const BfNamed *named, BfCensusResult census)
{
	return !bf_allow_overfull && bf_layer_is_overfull(named->header.filter.layers, census.set_bits);
}

static void
refuse_overfull(const BfNamed *named, BfCensusResult census)
{
	const BfLayer *layer = named->header.filter.layers;

	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("this union overfills filter \"%s\": it gives an error rate of about %.2g, not "
				   "the %g asked for",
				   RelationGetRelationName(named->relation),
				   bf_lanes_rate(layer, (double) census.keys), layer->error_rate),
			errdetail("Its capacity is %llu keys.", (unsigned long long) layer->capacity),
			errhint("Add the keys to a larger or a scaling filter with bf.load. If you only count "
					"keys, set bloomfilter.allow_overfull = on."));
}

void
bf_room_finish_union(BfNamed *named)
{
	if (named->header.tally.claimed == 0)
		return;

	BfCensusResult census = take_census(named, BF_MAX_PAGES, NULL);

	apply_census(named, census);
	if (is_overfull(named, census))
		refuse_overfull(named, census);
}

void
bf_room_unite_layer(BfNamed *named, const BfLayer *other)
{
	size_t size = bf_block_size(other);
	BfCensusResult united = take_census(named, BF_MAX_PAGES, other->data);

	/* Bits cannot be taken back, so we judge the union before we set any. */
	if (is_overfull(named, united) &&
		united.set_bits > take_census(named, BF_MAX_PAGES, NULL).set_bits)
		refuse_overfull(named, united);
	for (uint64 block = 0; block < bf_block_count(other); block++)
		bf_room_unite_block(named, named->header.first_page[0] + block,
							(BfBytes){other->data + block * size, size});
	if (named->header.tally.claimed > 0)
		apply_census(named, united);
}

void
bf_room_set_counts(BfNamed *named, uint64 sealed_keys, uint64 keys)
{
	Buffer header_buffer = lock_tally(named);

	named->header.tally = (BfTally){.sealed_keys = sealed_keys, .keys = keys};
	store_tally(named, header_buffer);
}

void
bf_room_catch_up(BfNamed *named)
{
	BfHeader *header = &named->header;
	BfNamed *now = bf_named_handle(named->relation);

	bf_header_refresh(now);
	if (now->header.revision == header->revision)
		header->tally = now->header.tally;
	else
		header->tally = (BfTally){.sealed_keys = header->tally.sealed_keys,
								  .keys = bf_current_layer(header)->capacity};
	bf_named_free(now);
}
