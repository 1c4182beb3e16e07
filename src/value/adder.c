/*
 * Adds keys to a value. Every error is raised before the first cell changes, because PL/pgSQL may
 * hand us a variable's own value and go on using it after the error.
 */
#include "postgres.h"

#include "value/adder.h"

#include "report.h"

void
bf_require_ability(const BfFilter *filter, BfAbility ability, const char *action)
{
	BfError error;

	if (!bf_check_ability(filter, ability, action, &error))
		bf_raise(&error);
}

/* Returns the key's hash and bytes, and leaves its family in the reader. */
BF_INLINE BfKey
read_key(BfFilter *filter, BfKeyReader *reader, Datum datum)
{
	if (unlikely(!bf_kind_has(filter, BF_CAN_ADD)))
		bf_require_ability(filter, BF_CAN_ADD, "add a key to");
	bf_key_reader_aim(reader, filter);

	BfBytes bytes = bf_read_key_to_add(reader, datum);

	/* Another system's hash depends on the family, which its first key may have to supply. */
	if (filter->kind->foreign)
		filter->family = reader->family;
	return bf_make_key(filter, bytes);
}

/*
 * Accounts for a key. If the value is a list, its backlog takes the key, and we return false.
 * Otherwise the value now has arrays, and the caller must add the key to them.
 */
BF_INLINE bool
admit(BfValue *value, BfFamily family, BfHash hash)
{
	bool is_deferred = value->filter.form != BF_FORM_ARRAYS && bf_value_defer_key(value, hash);

	value->filter.family = family;
	value->unchecked_adds--;
	return !is_deferred;
}

static void
add_with_growth(BfValue *value, const BfKey *key, bool is_new)
{
	BfLayer next;
	BfError error;
	BfFit fit;

	while ((fit = bf_filter_add(&value->filter, is_new, key, &next, &error)) == BF_MUST_GROW)
		bf_value_grow(value, &next);
	if (fit == BF_FULL)
		bf_raise(&error);
}

void
bf_value_add(BfValue *value, BfKeyReader *reader, Datum key)
{
	BfKey hashed = read_key(&value->filter, reader, key);

	if (admit(value, reader->family, hashed.hash))
		add_with_growth(value, &hashed, false);
}

void
bf_value_add_hash(BfValue *value, BfFamily family, BfHash hash)
{
	bf_value_will_change(value);
	if (admit(value, family, hash))
		add_with_growth(value, &(BfKey){.hash = hash}, false);
}

void
bf_adder_init(BfAdder *adder, BfValue *value)
{
	/* A kind that counts its keys must first learn which are new. */
	BfWork work = bf_kind_has(&value->filter, BF_COUNTS_KEYS) ? BF_TEST_MEMBERS : BF_SET_KEYS;

	*adder = (BfAdder){value, {.work = work}};
}

static inline void
finish_key(BfAdder *adder, BfOutcome outcome)
{
	if (adder->pipeline.work != BF_SET_KEYS && !outcome.found)
		add_with_growth(adder->value, &(BfKey){.hash = outcome.hash}, true);
}

void
bf_adder_add_slowly(BfAdder *adder, BfKeyReader *reader, Datum key)
{
	const BfFilter *filter = &adder->value->filter;
	BfKey hashed = read_key(&adder->value->filter, reader, key);
	BfOutcome outcome;

	if (!admit(adder->value, reader->family, hashed.hash))
		return;
	if (unlikely(!bf_kind_has(filter, BF_CAN_PIPELINE)))
		add_with_growth(adder->value, &hashed, false);
	else if (bf_pipeline_push(&adder->pipeline, filter, hashed.hash, &outcome))
		finish_key(adder, outcome);
}

void
bf_adder_flush(BfAdder *adder)
{
	BfOutcome outcome;

	bf_value_will_change(adder->value);
	while (bf_pipeline_drain(&adder->pipeline, &adder->value->filter, &outcome))
		finish_key(adder, outcome);
}

void
bf_refuse_null_filter(void)
{
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("cannot add to a NULL filter, because the key would be lost"),
			errhint("Start from an empty one, as in coalesce(f, bf_create_scalable())."));
	pg_unreachable();
}
