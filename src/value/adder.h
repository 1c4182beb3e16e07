/*
 * Adds SQL keys to an expanded value, and refuses an add or a union that would take a filter far
 * past the error rate that was asked for. This is the one place that gives a value its key family
 * and grows it. After adding, the caller must call bf_refuse_if_overfull().
 */
#ifndef BF_VALUE_ADDER_H
#define BF_VALUE_ADDER_H

#include "core/pipeline.h"
#include "keys/keys.h"
#include "value/cells.h"
#include "value/value.h"

/* Raises unless the filter's kind has the ability. `action` completes "cannot ...". */
void bf_require_ability(const BfFilter *filter, BfAbility ability, const char *action);

/* Adds one key at once. An error leaves the value as it was. */
void bf_value_add(BfValue *value, BfKeyReader *reader, Datum key);

/* Does the same for a native filter, with a key of this family that is hashed already. */
void bf_value_add_hash(BfValue *value, BfFamily family, BfHash hash);

/* Adds many keys through a pipeline. The last few reach the value only in bf_adder_flush(). */
typedef struct BfAdder
{
	BfValue *value;
	BfPipeline pipeline;
} BfAdder;

void bf_adder_init(BfAdder *adder, BfValue *value);

/* The general case of bf_adder_add(). */
void bf_adder_add_slowly(BfAdder *adder, BfKeyReader *reader, Datum key);

BF_INLINE void
bf_adder_add(BfAdder *adder, BfKeyReader *reader, Datum key)
{
	const BfFilter *filter = &adder->value->filter;
	BfOutcome ignored;
	BfBytes bytes;

	/* If the pipeline is full, earlier keys have already given the value its arrays and family. */
	if (likely(adder->pipeline.waiting == BF_PIPELINE_DEPTH &&
			   adder->pipeline.work == BF_SET_KEYS && reader->family == filter->family &&
			   bf_read_plain_key(reader, key, &bytes)))
	{
		adder->value->unchecked_adds--;
		bf_pipeline_push(&adder->pipeline, filter, filter->kind->hash(filter, bytes), &ignored);
	}
	else
		bf_adder_add_slowly(adder, reader, key);
}

void bf_adder_flush(BfAdder *adder);

__attribute__((noreturn)) void bf_refuse_null_filter(void);

/* The setting bloomfilter.allow_overfull. */
extern bool bf_allow_overfull;

void bf_define_overfull_setting(void);

/* Call this after adds or a union. The value has changed by then, so an error must discard it. */
void bf_refuse_if_overfull(BfValue *value, bool is_union);

/* Whether that call can raise after one more add. */
static inline bool
bf_next_add_may_overfill(const BfValue *value)
{
	return value->unchecked_adds <= 0 && !bf_allow_overfull;
}

#endif
