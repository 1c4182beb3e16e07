#include "postgres.h"

#include "named/layers/room.h"

#include <math.h>

#include "core/bits.h"
#include "core/layout/sizing.h"
#include "core/stats.h"
#include "named/layers/block.h"
#include "named/layers/growth.h"
#include "value/adder.h"

/* Adds wait while old claims are checked, so that reads at most this many pages of a layer. */
#define SAMPLED_PAGES 4096
/* An estimate is allowed this many standard deviations, which chance exceeds once in three million.
 */
#define DEVIATIONS 5

Buffer
bf_tally_lock(BfNamed *named)
{
	Buffer buffer = bf_page_pin(named->relation, named->header_page, NULL);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	bf_tally_decode(bf_page_block(BufferGetPage(buffer)) + BF_TALLY_OFFSET, &named->header);
	return buffer;
}

void
bf_tally_store(BfNamed *named, Buffer header_page, BfRecord *record)
{
	Page page = BufferGetPage(header_page);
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
		bf_edit_write(bf_record_edit(record, header_page, bf_page_block_size(page)),
					  BF_TALLY_OFFSET + start, tally + start, end - start);

	XLogRecPtr written = bf_record_finish(record);

	named->relied_on = Max(named->relied_on, written);
	UnlockReleaseBuffer(header_page);
}

void
bf_tally_store_alone(BfNamed *named, Buffer header_page)
{
	BfRecord record;

	bf_record_begin(&record, named->relation, true);
	bf_tally_store(named, header_page, &record);
}

uint64
bf_room_claim(BfNamed *named, uint64 wanted)
{
	Buffer header_page = bf_tally_lock(named);
	uint64 granted = Min(wanted, bf_room_left(&named->header));

	named->header.tally.claimed += granted;
	bf_tally_store_alone(named, header_page);
	return granted;
}

void
bf_room_settle(BfNamed *named, uint64 claimed, uint64 added)
{
	Buffer header_page = bf_tally_lock(named);

	named->header.tally.claimed -= claimed;
	named->header.tally.keys += added;
	bf_tally_store_alone(named, header_page);
}

/* What the bits of the current layer say about its keys. */
typedef struct Census
{
	double set_bits;
	double keys;
	double load;  /* how many evenly spread keys would give its error rate */
	double noise; /* by how much either may be too high */
} Census;

static Census
take_census(BfNamed *named, uint64 most_pages)
{
	const BfLayer *layer = bf_current_layer(&named->header);
	uint64 pages = bf_block_count(layer);
	uint64 samples = Min(pages, most_pages);
	double bits = (double) layer->bits;
	double fill = 0;
	double rate = 0;

	for (uint64 i = 0; i < samples; i++)
	{
		uint8 block[BF_PAGE_CAPACITY];
		size_t size = bf_block_copy(named, named->header.current, i * pages / samples, NULL, block);
		double own_fill = (double) bf_bits_count(block, size) * (double) pages / bits;

		fill += own_fill / (double) samples;
		rate += pow(own_fill, layer->hashes) / (double) samples;
	}

	/* Keys share bits by chance. Whang, Vander-Zanden and Taylor give the variance. */
	double hits = (double) layer->capacity * layer->hashes / bits;

	return (Census){round(fill * bits), round(bf_estimate_keys(layer, round(fill * bits))),
					bf_estimate_keys(layer, pow(rate, 1.0 / layer->hashes) * bits),
					floor(DEVIATIONS * sqrt(bits * (expm1(hits) - hits)) / layer->hashes)};
}

/*
 * Releases before 2.0 claimed room for a whole load or merge, and left the claim if that was cut
 * short. Under the exclusive lock a claim belongs to nobody, so it need only cover the bits.
 */
void
bf_shrink_old_claims(BfNamed *named)
{
	if (named->header.tally.claimed == 0)
		return;

	Census census = take_census(named, SAMPLED_PAGES);
	Buffer header_page = bf_tally_lock(named);
	BfTally *tally = &named->header.tally;
	double uncounted = census.load - census.noise - (double) tally->keys;

	tally->claimed = (uint64) Min((double) tally->claimed, Max(uncounted, 0));
	bf_tally_store_alone(named, header_page);
}

bool
bf_room_open(BfNamed *named, int64 period)
{
	BfHeader *header = &named->header;
	BfError error;

	bf_wipe_if_soiled(named);
	if (bf_current_period(header) == period)
	{
		if (bf_room_left(header) == 0)
			bf_shrink_old_claims(named);
		if (bf_room_left(header) > 0 || bf_is_non_scaling(header))
			return bf_room_left(header) > 0;
	}

	/* Until the layer is on disk, an error must not leave a header that passes for current. */
	header->status = BF_STATUS_MISSING;
	bf_named_reserve_layers(named, header->filter.layer_count + 1);
	/* A generation that is being built shares its sealed layers with the one before it. */
	if (!bf_open_layer(header, period, bf_expiry_clock(named), !named->builds, &error))
	{
		bf_header_refresh(named);
		return false;
	}
	if (header->first_page[header->current] == 0)
		bf_allocate_layer(named, header->current);
	header->status = BF_STATUS_READY;
	bf_header_write(named);
	return true;
}

void
bf_refuse_full_filter(const BfNamed *named)
{
	const BfFilter *filter = &named->header.filter;
	const char *name = RelationGetRelationName(named->relation);

	if (bf_is_non_scaling(&named->header))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("non-scaling filter \"%s\" is full", name),
				errdetail("Its capacity is %llu keys.", (unsigned long long) filter->capacity),
				errhint("Give it a larger capacity with bf.reload, or use a scaling filter."));
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		errmsg("filter \"%s\" cannot grow enough to take these keys", name),
		errdetail("With a capacity of %llu and an expansion of %u, it would need more layers, "
				  "or larger ones, than a filter can have.",
				  (unsigned long long) filter->capacity, filter->expansion),
		errhint(
			"Give it a larger capacity with bf.reload, or use a filter with an expansion of 2."));
}

void
bf_count_union(BfNamed *named, uint64 keys_before)
{
	const BfLayer *layer = named->header.filter.layers;
	Census census = take_census(named, BF_MAX_PAGES);

	if (!bf_allow_overfull && bf_layer_is_overfull(layer, (uint64) census.set_bits))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("this union overfills filter \"%s\": it gives an error rate of about %.2g, "
					   "not the %g asked for",
					   RelationGetRelationName(named->relation), bf_lanes_rate(layer, census.keys),
					   layer->error_rate),
				errdetail("Its capacity is %llu keys.", (unsigned long long) layer->capacity),
				errhint("Add the keys to a larger or a scaling filter with bf.load. If you only "
						"count keys, set bloomfilter.allow_overfull = on."));
	bf_lock_structure(named, ShareLock);

	Buffer header_page = bf_tally_lock(named);
	BfTally *tally = &named->header.tally;
	uint64 keys = Max(Max(keys_before, (uint64) census.keys), 1);

	/* A filter within its capacity must not be full by chance, so the noise takes no room. */
	tally->sealed_keys = Min((uint64) census.noise, keys - 1);
	tally->keys = keys - tally->sealed_keys;
	tally->claimed = 0;
	bf_tally_store_alone(named, header_page);
	bf_unlock_structure(named, ShareLock);
}

void
bf_room_catch_up(BfHeader *copied, const BfNamed *named)
{
	const BfHeader *now = &named->header;
	int layer = copied->current;
	uint64 load = now->current == layer ? bf_current_load(now)
				  : now->ttl > 0        ? now->ages[layer].keys
										: bf_current_layer(copied)->capacity;

	/* Keys that were pending when the copy began are counted as such, so they only take room. */
	if (!copied->traits.transactional)
		copied->tally.keys = now->current == layer ? now->tally.keys : load;
	copied->tally.claimed = Max(load, copied->tally.keys) - copied->tally.keys;
	for (int i = 0; now->ttl > 0 && i < copied->filter.layer_count; i++)
		if (now->ages[i].period == copied->ages[i].period)
			copied->ages[i].keys = i == now->current ? bf_current_load(now) : now->ages[i].keys;
}
