#include "postgres.h"

#include "pg/adder.h"

#include "access/xact.h"
#include "core/stats.h"
#include "pg/report.h"

/* Near the limit, count the fill no more than this many bytes for each add. */
#define BYTES_COUNTED_PER_ADD 4096

BF_INLINE BfKey
prepare_key(BfValue *value, BfKeyReader *reader, Datum key)
{
	bf_key_reader_aim(reader, &value->filter);

	BfBytes bytes = bf_read_key_to_add(reader, key);

	if (unlikely(!bf_has_arrays(&value->filter)))
		bf_value_allocate(value);
	value->filter.family = reader->family;
	value->unchecked_adds--;
	return bf_make_key(&value->filter, bytes);
}

static void
add_with_growth(BfValue *value, const BfKey *key, int layers_tested)
{
	BfLayer next;
	BfError error;
	BfRoom room;

	while ((room = bf_filter_add(&value->filter, layers_tested, key, &next, &error)) ==
		   BF_ROOM_GROW)
		bf_value_grow(value, &next);
	if (room == BF_ROOM_REFUSED)
		bf_raise(&error);
}

void
bf_value_add(BfValue *value, BfKeyReader *reader, Datum key)
{
	BfKey hashed = prepare_key(value, reader, key);

	add_with_growth(value, &hashed, 0);
}

void
bf_adder_add(BfAdder *adder, BfKeyReader *reader, Datum key)
{
	const BfFilter *filter = &adder->value->filter;
	BfKey hashed = prepare_key(adder->value, reader, key);

	if (filter->kind->needs_key_bytes)
		add_with_growth(adder->value, &hashed, 0);
	else if (bf_hash_batch_push(&adder->batch, filter, hashed.hash, true))
		bf_adder_flush(adder);
}

void
bf_adder_flush(BfAdder *adder)
{
	BfHashBatch *batch = &adder->batch;
	BfFilter *filter = &adder->value->filter;
	int count = batch->count;

	if (count == 0)
		return;
	if (filter->kind->make_room == NULL)
	{
		bf_hash_batch_set(batch, filter);
		return;
	}

	/* The older layers do not change, so the whole batch is tested against them at once. */
	BfFilter older = *filter;

	older.layer_count = Max(filter->layer_count - 1, 0);

	uint64 held = bf_hash_batch_test(batch, &older);

	for (int i = 0; i < count; i++)
		if ((held >> i & 1) == 0)
			add_with_growth(adder->value, &(BfKey){.hash = batch->hashes[i]}, older.layer_count);
}

void
bf_warn_if_overfull(BfValue *value)
{
	static TimestampTz warned_statement;
	const BfFilter *filter = &value->filter;

	if (value->unchecked_adds >= 0 || warned_statement == GetCurrentStatementStartTimestamp())
		return;

	int64 headroom = bf_filter_headroom(filter);

	if (headroom >= 0)
	{
		value->unchecked_adds =
			Max(headroom, (int64) (bf_filter_data_size(filter) / BYTES_COUNTED_PER_ADD));
		return;
	}

	BfStats stats = bf_filter_stats(filter);

	warned_statement = GetCurrentStatementStartTimestamp();
	ereport(WARNING,
			errmsg("bloomfilter is overfull: its error rate is about %.2g, not the %g asked for",
				   stats.current_error_rate, filter->error_rate),
			errdetail("Its capacity is " UINT64_FORMAT " keys. No key has been lost.",
					  filter->capacity),
			errhint("Rebuild it with a larger capacity, or use bf_create_scalable."));
}

void
bf_refuse_null_filter(void)
{
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("cannot add to a NULL filter, because the key would be lost"),
			errhint("Start from an empty one, as in coalesce(f, bf_create_scalable())."));
	pg_unreachable();
}
