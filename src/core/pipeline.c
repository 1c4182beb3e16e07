/*
 * The pipeline's general steps, for a kind that has no faster ones of its own, and the choice
 * between them.
 */
#include "core/pipeline.h"

/* Most members are in the newest layer, so in the others we fetch only the first cells. */
static void
prefetch(const BfFilter *filter, BfHash hash, bool all_cells)
{
	for (int i = filter->layer_count - 1; i >= 0; i--, all_cells = false)
		filter->kind->prefetch(filter, &filter->layers[i], hash, all_cells);
}

static bool
set_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	filter->kind->prefetch(filter, filter->layers, coming, true);
	filter->kind->set(filter, filter->layers, &(BfKey){.hash = due});
	return false;
}

static bool
member_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	prefetch(filter, coming, true);
	return bf_filter_test(filter, &(BfKey){.hash = due});
}

static bool
absent_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	prefetch(filter, coming, false);
	return bf_filter_test(filter, &(BfKey){.hash = due});
}

static void
choose_step(BfPipeline *pipeline, const BfFilter *filter)
{
	static const BfStep plain_steps[] = {
		[BF_SET_KEYS] = set_step,
		[BF_TEST_MEMBERS] = member_step,
		[BF_TEST_ABSENT] = absent_step,
	};
	const BfKind *kind = filter->kind;
	BfStep own = kind->choose_step != NULL ? kind->choose_step(filter, pipeline->work) : NULL;

	pipeline->step = own != NULL ? own : plain_steps[pipeline->work];
	pipeline->locate = kind->choose_locate != NULL ? kind->choose_locate(filter) : NULL;
}

void
bf_pipeline_fill(BfPipeline *pipeline, const BfFilter *filter, BfHash hash)
{
	if (pipeline->waiting++ == 0)
		choose_step(pipeline, filter);
	if (pipeline->locate == NULL)
		prefetch(filter, hash, pipeline->work != BF_TEST_ABSENT);
	else if (++pipeline->unlocated > BF_LOCATE_DELAY)
		bf_pipeline_locate(pipeline, filter, hash);
}

void
bf_pipeline_adapt(BfPipeline *pipeline, const BfFilter *filter)
{
	pipeline->work = bf_are_members_common(pipeline->found) ? BF_TEST_MEMBERS : BF_TEST_ABSENT;
	pipeline->found = 0;
	choose_step(pipeline, filter);
}

void
bf_pipeline_flush(BfPipeline *pipeline, const BfFilter *filter)
{
	for (BfOutcome outcome; bf_pipeline_drain(pipeline, filter, &outcome);)
		;
}
