#include "postgres.h"

#include "named/table/rows.h"

#include "core/bits.h"
#include "named/layers/block.h"
#include "named/layers/room.h"
#include "named/pending/fold.h"
#include "utils/snapmgr.h"

struct BfDump
{
	BfNamed *named; /* with the header as it was before the first page was read */
	BufferAccessStrategy strategy;
	BfPendingScan pending;
	bool pending_is_due;
	bool header_is_due;
	int next_layer;
	uint64 next_block;
	uint64 digest;
	uint8 datum[VARHDRSZ + BF_MAX_HEADER_SIZE + BF_ROW_TRAILER_SIZE];
};

/* A filter without a usable header has no rows, so that it cannot fail a whole pg_dump. */
BfDump *
bf_dump_begin(Relation relation, Snapshot snapshot)
{
	BfDump *dump = palloc0(sizeof(BfDump));

	dump->named = bf_named_handle(relation);
	bf_header_read(dump->named);

	BfHeader *header = &dump->named->header;

	dump->strategy = GetAccessStrategy(BAS_BULKREAD);
	dump->pending.named = dump->named;
	dump->pending.snapshot = snapshot != NULL && IsMVCCSnapshot(snapshot) ? snapshot : SnapshotSelf;
	dump->pending_is_due = bf_may_hold_keys(header) && header->traits.transactional;
	dump->header_is_due = header->status == BF_STATUS_READY || header->status == BF_STATUS_LOST;
	return dump;
}

void
bf_dump_skip_pending(BfDump *dump)
{
	dump->pending_is_due = false;
}

/* The pending keys come first, so that one which is folded meanwhile is found in the pages. */
static bool
next_pending_keys(BfDump *dump, BfRow *row, uint8 *data)
{
	const BfPendingScan *scan = &dump->pending;

	if (!bf_pending_scan_next(&dump->pending))
	{
		dump->pending_is_due = false;
		bf_header_refresh(dump->named);
		return false;
	}
	for (int i = 0; i < scan->count; i++)
		dump->digest += bf_pending_key_encode(scan->entries[i].hash, scan->entries[i].period,
											  data + (size_t) i * BF_PENDING_KEY_SIZE);
	row->page = BF_PENDING_PAGE;
	row->data.size = (size_t) scan->count * BF_PENDING_KEY_SIZE;
	return true;
}

static bool
next_page(BfDump *dump, BfRow *row, uint8 *data)
{
	const BfHeader *header = &dump->named->header;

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
		row->page = header->first_page[layer] + (int64) dump->next_block;
		row->data.size =
			bf_block_copy(dump->named, layer, dump->next_block++, dump->strategy, data);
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
	BfNamed *named = dump->named;
	uint8 *data = dump->datum + VARHDRSZ;

	*row = (BfRow){.fingerprint = named->header.fingerprint, .data.data = data};
	if ((dump->pending_is_due && next_pending_keys(dump, row, data)) || next_page(dump, row, data))
		return true;
	if (!dump->header_is_due)
		return false;

	dump->header_is_due = false;
	if (bf_may_hold_keys(&named->header))
	{
		bf_room_catch_up(named);
		if (named->header.traits.transactional)
			bf_check_not_folded_since(named, dump->pending.snapshot);
	}
	bf_header_row_encode(&named->header, dump->digest, data);
	row->page = BF_HEADER_PAGE;
	row->data.size = bf_header_length(&named->header) + BF_ROW_TRAILER_SIZE;
	return true;
}

void
bf_dump_end(BfDump *dump)
{
	FreeAccessStrategy(dump->strategy);
	bf_named_free(dump->named);
	pfree(dump);
}
