/*
 * bf_contains and its operators, and the probes with an array of keys. A scan calls bf_contains for
 * every row, so its usual case is kept free of function calls.
 */
#include "postgres.h"

#include "keys/key_array.h"
#include "keys/keys.h"
#include "value/probe.h"

typedef struct CallSite
{
	BfKeyReader reader;
	BfProbeSite *filters;
} CallSite;

static inline CallSite *
call_site(FunctionCallInfo fcinfo, int key_argument, BfKeyArgument form)
{
	CallSite *site = bf_call_site(fcinfo, sizeof(CallSite), key_argument, form);

	if (unlikely(site->filters == NULL))
		site->filters = bf_probe_site_create(fcinfo->flinfo->fn_mcxt);
	return site;
}

/* The general case. `loaded` is the result of bf_probe_reopen(), which may be NULL. */
static pg_noinline bool
contains_slowly(FunctionCallInfo fcinfo, int filter_argument, int key_argument,
				const BfFilter *loaded)
{
	CallSite *site = call_site(fcinfo, key_argument, BF_ONE_KEY);
	BfProbe probe = loaded != NULL
						? (BfProbe){loaded, NULL}
						: bf_probe_open(site->filters, PG_GETARG_DATUM(filter_argument), 1);
	BfBytes bytes;

	bf_key_reader_set_filter(&site->reader, probe.filter);
	if (!bf_read_key(&site->reader, PG_GETARG_DATUM(key_argument), &bytes))
		return false;

	BfKey key = bf_make_key(probe.filter, bytes);

	return bf_probe_test(probe, &key);
}

/* Most rows of a scan bring a plain key to a loaded filter. */
BF_INLINE bool
contains(FunctionCallInfo fcinfo, int filter_argument, int key_argument)
{
	const CallSite *site = fcinfo->flinfo->fn_extra;
	const BfFilter *filter = site != NULL && site->filters != NULL
								 ? bf_probe_reopen(site->filters, PG_GETARG_DATUM(filter_argument))
								 : NULL;
	BfBytes bytes;

	if (likely(filter != NULL && filter->kind->contains != NULL &&
			   filter->family == site->reader.family &&
			   bf_read_plain_key(&site->reader, PG_GETARG_DATUM(key_argument), &bytes)))
		return filter->kind->contains(filter, bytes);
	return contains_slowly(fcinfo, filter_argument, key_argument, filter);
}

PG_FUNCTION_INFO_V1(bf_contains);
Datum
bf_contains(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(contains(fcinfo, 0, 1));
}

PG_FUNCTION_INFO_V1(bf_contained);
Datum
bf_contained(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(contains(fcinfo, 1, 0));
}

/* The results of one call with an array of keys. */
typedef struct ArrayProbe
{
	BfKeyArray keys;
	bool *answers; /* by position in the array, or NULL if only the totals matter */
	int totals[2]; /* how many answers were false, and how many true */
} ArrayProbe;

static inline void
record(ArrayProbe *state, BfOutcome answer)
{
	if (state->answers != NULL)
		state->answers[answer.tag] = answer.found;
	state->totals[false] += !answer.found;
	state->totals[true] += answer.found;
}

/* `enough` may point to one of the totals. We then stop as soon as that total is above zero. */
static void
probe_array(FunctionCallInfo fcinfo, ArrayProbe *state, const int *enough)
{
	CallSite *site = call_site(fcinfo, 1, BF_KEY_ARRAY);
	BfBatchProbe batch = {.reader = &site->reader, .pipeline.work = BF_TEST_ABSENT};
	BfOutcome answer;
	Datum value;

	bf_key_array_begin(&state->keys, PG_GETARG_DATUM(1));
	state->answers = enough == NULL ? palloc(state->keys.count) : NULL;
	batch.probe = bf_probe_open(site->filters, PG_GETARG_DATUM(0), state->keys.count);
	if (bf_should_unpack(batch.probe.filter, state->keys.count))
		batch.probe.filter = bf_unpacked(batch.probe.filter);
	bf_key_reader_set_filter(batch.reader, batch.probe.filter);

	while ((enough == NULL || *enough == 0) && bf_key_array_next(&state->keys, &value))
		if (bf_batch_probe_push(&batch, value, state->keys.index, &answer))
			record(state, answer);
	bf_key_array_stop(&state->keys);
	while (bf_batch_probe_drain(&batch, &answer))
		record(state, answer);
}

/*
 * Follows SQL's ANY, for which one true answer is decisive, and ALL, for which one false answer is.
 * If no key decides and some key is NULL, the result is NULL.
 */
static Datum
probe_until(FunctionCallInfo fcinfo, bool decisive)
{
	ArrayProbe state = {0};

	probe_array(fcinfo, &state, &state.totals[decisive]);
	if (state.totals[decisive] > 0)
		PG_RETURN_BOOL(decisive);
	if (state.totals[!decisive] < state.keys.count)
		PG_RETURN_NULL();
	PG_RETURN_BOOL(!decisive);
}

PG_FUNCTION_INFO_V1(bf_contains_any);
Datum
bf_contains_any(PG_FUNCTION_ARGS)
{
	return probe_until(fcinfo, true);
}

PG_FUNCTION_INFO_V1(bf_contains_all);
Datum
bf_contains_all(PG_FUNCTION_ARGS)
{
	return probe_until(fcinfo, false);
}

PG_FUNCTION_INFO_V1(bf_contains_each);
Datum
bf_contains_each(PG_FUNCTION_ARGS)
{
	ArrayProbe state = {0};

	probe_array(fcinfo, &state, NULL);
	return bf_key_array_answers(&state.keys, state.answers);
}
