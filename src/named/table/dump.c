#include "postgres.h"

#include "named/table/rows.h"

#include "core/bits.h"
#include "named/layers/block.h"
#include "named/layers/room.h"
#include "named/pending/fold.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

struct BfDump
{
	BfNamed *named;  /* follows the snapshot's generation, whose pages may move */
	BfNamed *dumped; /* has its header as it was before the first page was read; NULL until then */
	BufferAccessStrategy strategy;
	BfPendingScan pending;
	bool has_ended;
	int next_layer;
	uint64 next_block;
	uint64 digest;
	uint8 datum[VARHDRSZ + BF_MAX_HEADER_SIZE + BF_ROW_TRAILER_SIZE];
};

/* A filter that has no header, or is incomplete, has no rows, so that it cannot fail a pg_dump. */
BfDump *
bf_dump_begin(Relation relation, Snapshot snapshot)
{
	BfDump *dump = palloc0(sizeof(BfDump));
	BfNamed *named = bf_named_handle(relation);

	named->snapshot = snapshot != NULL && IsMVCCSnapshot(snapshot) ? snapshot : NULL;
	bf_header_read(named);
	dump->named = dump->pending.named = named;
	dump->strategy = GetAccessStrategy(BAS_BULKREAD);
	dump->has_ended =
		named->header.status != BF_STATUS_READY && named->header.status != BF_STATUS_LOST;
	return dump;
}

/* The pending keys come first, so that one which is folded meanwhile is found in the pages. */
static bool
next_pending_keys(BfDump *dump, BfRow *row, uint8 *data)
{
	const BfPendingScan *scan = &dump->pending;

	if (!bf_pending_scan_next(&dump->pending))
		return false;
	for (int i = 0; i < scan->count; i++)
		dump->digest += bf_pending_key_encode(scan->entries[i].hash, scan->entries[i].period,
											  data + (size_t) i * BF_PENDING_KEY_SIZE);
	row->page = BF_PENDING_PAGE;
	row->data.size = (size_t) scan->count * BF_PENDING_KEY_SIZE;
	return true;
}

/* Only on a standby can the snapshot's generation be gone, so that another has taken its place. */
static void
refresh(BfDump *dump)
{
	if (dump->named->header.status == BF_STATUS_READY)
		bf_header_refresh(dump->named);
	bf_check_not_folded_since_snapshot(dump->named);
}

static size_t
copy_block(BfDump *dump, int layer, uint64 block, uint8 *data)
{
	const BfHeader *header = &dump->named->header;

	for (;;)
	{
		/* If an expired layer has been used again since, its keys are not those that we describe.
		 */
		if (header->ttl > 0 &&
			header->ages[layer].period != dump->dumped->header.ages[layer].period)
			return 0;

		size_t size = bf_block_copy(dump->named, layer, block, dump->strategy, data);

		if (!bf_header_reread_if_changed(dump->named))
			return size;
		refresh(dump);
	}
}

static bool
next_page(BfDump *dump, BfRow *row, uint8 *data)
{
	const BfHeader *header = &dump->dumped->header;

	while (bf_may_hold_keys(header) && dump->next_layer < header->filter.layer_count)
	{
		int layer = dump->next_layer;

		if (dump->next_block == bf_block_count(&header->filter.layers[layer]) ||
			bf_layer_has_expired(header, layer, bf_expiry_clock(dump->named)))
		{
			dump->next_layer++;
			dump->next_block = 0;
			continue;
		}
		row->page = header->first_row[layer] + (int64) dump->next_block;
		row->data.size = copy_block(dump, layer, dump->next_block++, data);
		if (!bf_all_zero(data, row->data.size))
		{
			dump->digest += bf_page_digest(row->page, row->data);
			return true;
		}
	}
	return false;
}

bool
bf_dump_next(BfDump *dump, BfRow *row)
{
	uint8 *data = dump->datum + VARHDRSZ;

	*row = (BfRow){.fingerprint = dump->named->header.fingerprint, .data.data = data};
	if (dump->has_ended)
		return false;
	if (dump->dumped == NULL)
	{
		if (next_pending_keys(dump, row, data))
			return true;

		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(dump));

		refresh(dump);
		dump->dumped = bf_named_handle(NULL);
		bf_header_adopt(dump->dumped, &dump->named->header);
		MemoryContextSwitchTo(caller);
	}

	BfHeader *header = &dump->dumped->header;

	row->fingerprint = header->fingerprint;
	if (next_page(dump, row, data))
		return true;
	refresh(dump);
	if (bf_may_hold_keys(header))
		bf_room_catch_up(header, dump->named);
	bf_header_row_encode(header, dump->digest, data);
	row->page = BF_HEADER_PAGE;
	row->data.size = bf_header_length(header) + BF_ROW_TRAILER_SIZE;
	dump->has_ended = true;
	return true;
}

void
bf_dump_end(BfDump *dump)
{
	FreeAccessStrategy(dump->strategy);
	bf_named_free(dump->named);
	if (dump->dumped != NULL)
		bf_named_free(dump->dumped);
	pfree(dump);
}
