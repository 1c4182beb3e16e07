/*
 * Probes one filter with many SQL keys, for the array functions and the look-ahead scan. It uses
 * the pipeline whenever the filter allows that. Answers may then come late and out of order, so
 * each carries a tag that the caller chose for its key.
 */
#ifndef BF_VALUE_BATCH_PROBE_H
#define BF_VALUE_BATCH_PROBE_H

#include "core/pipeline.h"
#include "keys/keys.h"
#include "value/cells.h"
#include "value/probe.h"

/* Initialize it as {.reader = ..., .pipeline.work = BF_TEST_ABSENT}, and then set `probe`. */
typedef struct BfBatchProbe
{
	BfKeyReader *reader; /* set to the filter */
	BfProbe probe;       /* may be replaced whenever the batch has been drained */
	BfPipeline pipeline;
} BfBatchProbe;

/* Whether a caller that has this many keys for a filter should probe bf_unpacked() of it. */
static inline bool
bf_should_unpack(const BfFilter *filter, uint64 probes)
{
	return filter->form == BF_FORM_LIST && bf_is_worth_unpacking(filter, probes) &&
		   bf_cache_could_hold(bf_filter_data_size(filter));
}

/* Puts a key in. Returns true if an answer came out, for this key or for an earlier one. */
BF_INLINE bool
bf_batch_probe_push(BfBatchProbe *batch, Datum value, uint32 tag, BfOutcome *answer)
{
	const BfFilter *filter = batch->probe.filter;
	BfBytes bytes;

	*answer = (BfOutcome){.tag = tag, .found = false};
	if (unlikely(!bf_read_key(batch->reader, value, &bytes)))
		return true;

	BfHash hash = filter->kind->hash(filter, bytes);

	if (likely(filter->form == BF_FORM_ARRAYS && bf_kind_has(filter, BF_CAN_PIPELINE)))
		return bf_pipeline_test(&batch->pipeline, filter, hash, tag, answer);
	answer->found = bf_probe_test(batch->probe, &(BfKey){hash, bytes});
	return true;
}

/* Gives one of the answers that are still due. Returns false if there is none. */
BF_INLINE bool
bf_batch_probe_drain(BfBatchProbe *batch, BfOutcome *answer)
{
	return bf_pipeline_drain(&batch->pipeline, batch->probe.filter, answer);
}

#endif
