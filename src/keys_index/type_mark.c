#include "postgres.h"

#include "keys_index/type_mark.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "keys_index/options.h"
#include "keys/families.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

/* What the catalogs say of a key's type. */
typedef struct KeyType
{
	bool is_fit;          /* it can be a key */
	bool was_altered;     /* an attribute was dropped, or a label's row updated, at any time */
	uint64 of_attributes; /* their digest */
	List *labels;         /* the OIDs of the labels of all its enums, in order */
} KeyType;

uint64 bf_catalog_changes;

static void
count_relation_change(Datum argument, Oid relation)
{
	bf_catalog_changes++;
}

static void
count_row_change(Datum argument, int cache, uint32 hash)
{
	bf_catalog_changes++;
}

void
bf_count_catalog_changes(void)
{
	static const int caches[] = {NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM,
								 DATABASEOID,  ENUMOID, SUBSCRIPTIONRELMAP};

	CacheRegisterRelcacheCallback(count_relation_change, 0);
	for (size_t i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], count_row_change, 0);
}

static Oid
base_type_of_key(Relation index)
{
	return getBaseType(TupleDescAttr(RelationGetDescr(index), 0)->atttypid);
}

bool
bf_key_type_can_change(Relation index)
{
	char sort = get_typtype(base_type_of_key(index));

	return sort == TYPTYPE_ENUM || sort == TYPTYPE_COMPOSITE;
}

/* A label that this transaction has added may yet be rolled back, and no row can have it so far. */
static void
list_labels(KeyType *key, Oid type)
{
	Relation catalog = table_open(EnumRelationId, AccessShareLock);
	ScanKeyData of_type;
	HeapTuple row;

	ScanKeyInit(&of_type, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	InvalidateCatalogSnapshot();

	SysScanDesc scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true, NULL, 1, &of_type);

	while ((row = systable_getnext(scan)) != NULL)
	{
		Oid label = ((Form_pg_enum) GETSTRUCT(row))->oid;

		key->was_altered |= (row->t_data->t_infomask & HEAP_UPDATED) != 0;
		if (!EnumUncommitted(label))
			key->labels = lappend_oid(key->labels, label);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static KeyType
look_up_type(Relation index, bool with_labels)
{
	Oid type = base_type_of_key(index);
	KeyType key = {.is_fit = true};
	int fields = 0;

	if (with_labels && type_is_enum(type))
		list_labels(&key, type);
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc columns = lookup_rowtype_tupdesc(type, -1);

		for (int i = 0; i < columns->natts; i++)
		{
			Form_pg_attribute column = TupleDescAttr(columns, i);
			uint32 identity[] = {column->attnum, column->atttypid};
			BfReadKey unused;

			key.was_altered |= column->attisdropped;
			if (column->attisdropped)
				continue;

			Oid field = getBaseType(column->atttypid);

			fields++;
			key.of_attributes += bf_checksum((BfBytes){(uint8 *) identity, sizeof(identity)});
			key.is_fit &= bf_find_family(field, &unused) != BF_FAMILY_NONE &&
						  (!OidIsValid(column->attcollation) ||
						   get_collation_isdeterministic(column->attcollation));
			if (with_labels && type_is_enum(field))
				list_labels(&key, field);
		}
		ReleaseTupleDesc(columns);
		key.is_fit &= fields >= BF_MIN_ROW_FIELDS && fields <= BF_MAX_ROW_FIELDS;
	}
	list_sort(key.labels, list_oid_cmp);
	list_deduplicate_oid(key.labels);
	return key;
}

BfFamily
bf_index_family(Relation index)
{
	BfKeyReader reader;

	if (!look_up_type(index, false).is_fit)
		return BF_FAMILY_NONE;
	bf_index_key_reader(index, &reader);
	return reader.family;
}

/* The name comes from the cache that keys are read through, which may be behind the catalog. */
static uint64
digest_of_label(const KeyType *key, int place)
{
	Oid label = list_nth_oid(key->labels, place % list_length(key->labels));
	HeapTuple row = SearchSysCache1(ENUMOID, ObjectIdGetDatum(label));
	uint8 identity[sizeof(Oid) + NAMEDATALEN];

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for enum label %u", label);

	const char *name = NameStr(((Form_pg_enum) GETSTRUCT(row))->enumlabel);
	size_t length = strnlen(name, NAMEDATALEN);

	memcpy(identity, &label, sizeof(Oid));
	memcpy(identity + sizeof(Oid), name, length);
	ReleaseSysCache(row);
	return bf_checksum((BfBytes){identity, sizeof(Oid) + length});
}

/* The mark that the type would have with only its first `count` labels. */
static BfTypeMark
mark_of(const KeyType *key, int count)
{
	BfTypeMark mark = {.is_set = true, .labels = count, .digest = key->of_attributes};

	for (int i = 0; i < count; i++)
		mark.digest += digest_of_label(key, i);
	return key->is_fit ? mark : BF_BROKEN_MARK;
}

BfTypeMark
bf_present_type_mark(Relation index)
{
	if (!bf_key_type_can_change(index))
		return (BfTypeMark){0};

	KeyType key = look_up_type(index, true);

	return mark_of(&key, list_length(key.labels));
}

/*
 * Whether the type differs from the earlier one only by new labels. Those have the highest OIDs,
 * unless the server's counter has wrapped around. So we try each run of as many labels as there
 * were, in a circle. A digest is a sum, which lets the run slide.
 */
static bool
has_only_new_labels(const KeyType *key, BfTypeMark earlier)
{
	int count = list_length(key->labels);

	if (earlier.labels > (uint32) count)
		return false;

	int run = (int) earlier.labels;
	uint64 digest = mark_of(key, run).digest;

	for (int first = 0; first < count && digest != earlier.digest; first++)
		digest += digest_of_label(key, first + run) - digest_of_label(key, first);
	return digest == earlier.digest;
}

BfTypeMark
bf_renewed_type_mark(Relation index, BfTypeMark earlier)
{
	/* Each statement that inserts asks again, and so does each partition. */
	static struct
	{
		Oid type;
		uint64 changes;
		BfTypeMark mark;
	} last;
	Oid type = base_type_of_key(index);
	uint64 changes = bf_catalog_changes;

	if (last.type == type && last.changes == changes && bf_same_mark(last.mark, earlier))
		return earlier;

	KeyType key = look_up_type(index, true);

	last.mark = mark_of(&key, list_length(key.labels));
	last.type = type;
	last.changes = changes;
	return bf_same_mark(last.mark, earlier) || has_only_new_labels(&key, earlier) ? last.mark
																				  : BF_BROKEN_MARK;
}

BfTypeMark
bf_renewed_header_mark(Relation index, const BfHeader *header)
{
	if (header->traits.key_type.is_set)
		return bf_renewed_type_mark(index, header->traits.key_type);

	/*
	 * Release 1.1 stored no mark, so its index counts only if the type shows no trace of a change.
	 * The update to 2.0 rebuilds those that this would refuse, or whose traces pg_upgrade can lose.
	 */
	BfFamily family = bf_header_family(header);
	bool is_same = family == BF_FAMILY_NONE || (bf_families_match(family, bf_index_family(index)) &&
												!look_up_type(index, true).was_altered);

	return is_same ? bf_present_type_mark(index) : BF_BROKEN_MARK;
}
