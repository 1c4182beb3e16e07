/* Probes a value with the keys of one heap page together, which lets their cache misses overlap. */
#include "postgres.h"

#include "scan/lookahead.h"

#include "value/probe.h"

/* After this many rows have reached a condition, we extrapolate from them to the whole table. */
#define SAMPLE_ROWS 256

typedef struct ValueLookahead
{
	BfLookahead ahead;
	Datum filter;
	const BfFilter *unpacked; /* a copy with an array, if `filter` is a list and was probed often */
	uint64 probes;
	BfProbeSite *site;
	BfBatchProbe batch; /* drained between pages */

	/* A sample of the first pages, from which we predict the number of probes in the whole scan. */
	uint64 sampled_rows;
	uint64 sampled_pages;
	bool announced;
} ValueLookahead;

static bool
start(BfLookahead *ahead, Datum value)
{
	ValueLookahead *own = (ValueLookahead *) ahead;
	const BfFilter *filter = bf_probe_open(own->site, value, 0).filter;

	own->filter = value;
	own->unpacked = NULL;
	own->probes = own->sampled_rows = own->sampled_pages = 0;
	own->announced = false;
	bf_key_reader_set_filter(&ahead->reader, filter);
	return ahead->reader.never_fails && bf_kind_has(filter, BF_CAN_PIPELINE);
}

/*
 * Slices are cheaper than loading the filter only if the probes are few. So once we can predict the
 * number of probes in the whole scan, we return it, once, for the cache to act on.
 */
static uint64
probes_to_announce(ValueLookahead *own, HeapScanDesc scan, uint32 reached)
{
	if (!own->ahead.reads_to_end || own->announced)
		return 0;
	own->sampled_pages++;
	own->sampled_rows += reached;
	if (own->sampled_rows < SAMPLE_ROWS)
		return 0;
	own->announced = true;
	return own->sampled_rows * scan->rs_nblocks / own->sampled_pages;
}

static BfProbe
open_filter(ValueLookahead *own, uint64 announced_probes)
{
	if (own->unpacked != NULL)
		return (BfProbe){own->unpacked, NULL};

	BfProbe probe = bf_probe_open(own->site, own->filter, announced_probes);

	if (bf_should_unpack(probe.filter, own->probes + announced_probes))
	{
		MemoryContext caller = MemoryContextSwitchTo(own->ahead.scan_memory);

		probe.filter = own->unpacked = bf_unpacked(probe.filter);
		MemoryContextSwitchTo(caller);
	}
	return probe;
}

int
bf_lookahead_probe_page(BfLookahead *ahead, HeapScanDesc scan, BfBatchProbe *batch)
{
	Page page = BufferGetPage(scan->rs_cbuf);
	int count = 0;
	BfOutcome answer;

	for (int row = scan->rs_cindex; row < (int) scan->rs_ntuples; row++)
	{
		Datum key;

		bf_peek_prefetch(page, scan->rs_vistuples, scan->rs_ntuples, row);
		if (ahead->verdicts[row] != BF_VERDICT_UNKNOWN ||
			!bf_peek_key(&ahead->peek, page, scan->rs_vistuples[row], &key))
			continue;
		count++;
		if (bf_batch_probe_push(batch, key, row, &answer))
			bf_lookahead_give_verdict(ahead, answer.tag, answer.found);
	}
	while (bf_batch_probe_drain(batch, &answer))
		bf_lookahead_give_verdict(ahead, answer.tag, answer.found);
	InstrCountTuples2(ahead->node, count);
	return count;
}

static void
judge_page(BfLookahead *ahead, HeapScanDesc scan, uint32 reached, bool is_worthwhile)
{
	ValueLookahead *own = (ValueLookahead *) ahead;
	uint64 probes = probes_to_announce(own, scan, reached);

	if (!is_worthwhile)
		return;
	own->batch.probe = open_filter(own, probes);

	BfForm form = own->batch.probe.filter->form;

	if (form == BF_FORM_ARRAYS || form == BF_FORM_LIST)
		own->probes += bf_lookahead_probe_page(ahead, scan, &own->batch);
}

BfLookahead *
bf_value_lookahead_create(PlanState *node, const BfCondition *condition)
{
	static const BfLookaheadMethods methods = {start, judge_page};
	ValueLookahead *own = bf_lookahead_create(sizeof(ValueLookahead), &methods, node, condition);

	own->batch = (BfBatchProbe){.reader = &own->ahead.reader, .pipeline.work = BF_TEST_ABSENT};
	own->site = bf_probe_site_create(CurrentMemoryContext);
	return &own->ahead;
}
