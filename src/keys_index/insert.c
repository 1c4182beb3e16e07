#include "postgres.h"

#include "keys_index/insert.h"

#include "core/kinds/native.h"
#include "keys_index/sizing.h"
#include "keys_index/deferred.h"
#include "keys_index/options.h"
#include "keys_index/type_mark.h"
#include "utils/memutils.h"

/* What a statement keeps from one row to the next. */
typedef struct Inserter
{
	BfNamed *named;
	BfKeyReader reader;
	BfDeferredPlace place;
	MemoryContext context;
	MemoryContext row_context;
	bool can_read_keys; /* false if ALTER TYPE has given them another family, or none */
	bool type_can_change;
	uint64 catalog_changes; /* as they stood when the type was last looked at */
} Inserter;

/*
 * Makes the header's mark cover the labels that the next keys may have. If the type has changed in
 * another way, the mark is broken for good, because changing it back would hide those keys.
 */
static void
renew_type_mark(BfNamed *named)
{
	BfHeader *header = &named->header;

	if (bf_same_mark(header->traits.key_type, BF_BROKEN_MARK) ||
		bf_same_mark(header->traits.key_type, bf_renewed_header_mark(named->relation, header)))
		return;
	bf_lock_structure(named, ExclusiveLock);
	header->traits.key_type = bf_renewed_header_mark(named->relation, header);
	header->fingerprint = bf_fingerprint(header);
	bf_header_write(named);
	bf_unlock_structure(named, ExclusiveLock);
}

/*
 * Keys are added even under a broken mark, if they can be read. The change may have been rolled
 * back, and then the sessions that have the index open were told nothing, and still probe it.
 */
static void
look_at_type(Inserter *inserter)
{
	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	BfNamed *named = inserter->named;

	inserter->catalog_changes = bf_catalog_changes;
	bf_header_refresh(named);
	if (inserter->type_can_change)
	{
		BfFamily family = bf_index_family(named->relation);

		renew_type_mark(named);
		inserter->can_read_keys = family != BF_FAMILY_NONE &&
								  (bf_families_match(bf_header_family(&named->header), family) ||
								   bf_header_family(&named->header) == BF_FAMILY_NONE);
	}
	if (inserter->can_read_keys && inserter->reader.read == NULL)
	{
		MemoryContextSwitchTo(inserter->context);
		bf_index_key_reader(named->relation, &inserter->reader);
		bf_keys_allocate(named, inserter->reader.family);
		bf_key_reader_aim(&inserter->reader, &named->header.filter);
	}
	MemoryContextSwitchTo(caller);
}

static inline void
follow_type(Inserter *inserter)
{
	if (unlikely(inserter->type_can_change && inserter->catalog_changes != bf_catalog_changes))
		look_at_type(inserter);
}

static Inserter *
begin_inserts(Relation index, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Inserter *inserter = palloc(sizeof(Inserter));

	*inserter = (Inserter){
		.named = bf_named_handle(index),
		.context = context,
		.row_context = AllocSetContextCreate(context, "bf_keys row", ALLOCSET_START_SMALL_SIZES),
		.can_read_keys = true,
		.type_can_change = bf_key_type_can_change(index)};
	look_at_type(inserter);
	MemoryContextSwitchTo(caller);
	return inserter;
}

/* Even an unchanged key is added: the row's old version may have been outside a partial index. */
bool
bf_keys_insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
			   IndexUniqueCheck uniqueness, bool is_unchanged, IndexInfo *info)
{
	if (nulls[0])
		return false;
	if (unlikely(info->ii_AmCache == NULL))
		info->ii_AmCache = begin_inserts(index, info->ii_Context);

	Inserter *inserter = info->ii_AmCache;

	inserter->named->relation = index;
	follow_type(inserter);
	if (unlikely(!inserter->can_read_keys))
		return false;

	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	BfHash hash = bf_native_hash(bf_read_key_to_add(&inserter->reader, values[0]));

	/* Looking up a label may itself have brought the news that it is new, or was renamed. */
	follow_type(inserter);
	bf_add_to_index(inserter->named, &inserter->place, hash);
	MemoryContextSwitchTo(caller);
	if (!inserter->row_context->isReset)
		MemoryContextReset(inserter->row_context);
	return false;
}
