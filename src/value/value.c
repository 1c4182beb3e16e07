/*
 * Converts between flat and expanded datums. A flat datum is always written in its smallest form,
 * but one that release 1.0 stored may be in the plain version, so readers accept both.
 */
#include "postgres.h"

#include "value/value.h"

#include "access/table.h"
#include "access/tableam.h"
#include "core/encoding.h"
#include "formats/format.h"
#include "miscadmin.h"
#include "report.h"
#include "utils/memutils.h"

/* This much lies within the first TOAST chunk, and holds the header of up to 32 layers. */
#define FIRST_SLICE_SIZE 1600
/* A comparison reads the header of a larger value first, because that often settles it. */
#define MAX_SIZE_READ_AT_ONCE 16384
/* A large array that release 1.0 stored is searched for set bits in slices of this size. */
#define SEARCHED_SLICE_SIZE (1 << 20)

/* PostgreSQL asks for the size several times, and finding it can take a pass over the array. */
static const BfEncoding *
stored_encoding(BfValue *value)
{
	if (value->stored == NULL)
	{
		BfEncoding encoding = bf_plan_encoding(bf_value_settle(value), BF_FOR_WRITING);

		value->stored = MemoryContextAlloc(value->header.eoh_context, sizeof(BfEncoding));
		*value->stored = encoding;
	}
	return value->stored;
}

static Size
get_flat_size(ExpandedObjectHeader *header)
{
	return VARHDRSZ + stored_encoding((BfValue *) header)->size;
}

static void
flatten_into(ExpandedObjectHeader *header, void *result, Size size)
{
	SET_VARSIZE(result, size);
	bf_encode_body(stored_encoding((BfValue *) header), (uint8_t *) VARDATA(result));
}

static const ExpandedObjectMethods methods = {get_flat_size, flatten_into};

BfFilter *
bf_new_filter(BfInit init, int64 capacity, double error_rate, int32 expansion)
{
	BfRequest request = {capacity, error_rate, expansion, BF_MAX_VALUE_SIZE};
	BfFilter *filter = palloc(sizeof(BfFilter));
	BfError error;

	filter->layers = palloc(sizeof(BfLayer));
	if (!init(filter, &request, &error))
		bf_raise(&error);
	return filter;
}

BfFilter *
bf_default_filter(void)
{
	return bf_new_filter(bf_scalable_init, BF_DEFAULT_CAPACITY, BF_DEFAULT_ERROR_RATE,
						 BF_DEFAULT_EXPANSION);
}

BfValue *
bf_expanded_value(Datum datum)
{
	return VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(datum)) ? (BfValue *) DatumGetEOHP(datum)
															   : NULL;
}

BfFilter *
bf_allocate_filter_for(BfBytes start)
{
	BfFilter *filter = palloc(sizeof(BfFilter) + bf_peek_layer_count(start) * sizeof(BfLayer));

	filter->layers = (BfLayer *) (filter + 1);
	return filter;
}

static void
report_damage(const BfError *error)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("cannot read a stored bloomfilter: %s", error->message),
			error->hint[0] != '\0' ? errhint("%s", error->hint) : 0);
}

void
bf_report_damaged_slice(BfSource *source)
{
	source->is_damaged = false;
	report_damage(&(BfError){.message = "the offsets of a bucket are out of range"});
}

BfFilter *
bf_decode_stored(BfBytes start, uint64 body_size)
{
	BfFilter *filter = bf_allocate_filter_for(start);
	BfError error;

	if (!bf_decode_body_header(start, body_size, bf_kind_by_id, filter, &error))
		report_damage(&error);
	return filter;
}

void
bf_attach_stored(BfFilter *filter, BfBytes body)
{
	BfError error;

	bf_attach_body(filter, body);
	if (likely(bf_check_cells(filter, &error)))
		return;

	/* The cache may outlive this error, and must not go on to use the array. */
	bf_filter_detach(filter, BF_FORM_UNLOADED);
	report_damage(&error);
}

/* PostgreSQL's own detoasting would allocate the memory itself, without huge pages. */
void
bf_fetch_stored(const struct varatt_external *pointer, struct varlena *into)
{
	if (VARATT_EXTERNAL_IS_COMPRESSED(*pointer))
	{
		struct varlena *stored = palloc(TOAST_POINTER_SIZE);

		SET_VARTAG_EXTERNAL(stored, VARTAG_ONDISK);
		memcpy(VARDATA_EXTERNAL(stored), pointer, sizeof(*pointer));

		struct varlena *whole = detoast_attr(stored);

		memcpy(into, whole, pointer->va_rawsize);
		pfree(whole);
		pfree(stored);
		return;
	}

	int32 size = pointer->va_rawsize - VARHDRSZ;
	Relation toast = table_open(pointer->va_toastrelid, AccessShareLock);

	SET_VARSIZE(into, pointer->va_rawsize);
	table_relation_fetch_toast_slice(toast, pointer->va_valueid, size, 0, size, into);
	table_close(toast, AccessShareLock);
}

static BfFilter *
filter_in_flat(struct varlena *flat)
{
	BfBytes body = bf_flat_body(flat);
	BfFilter *filter = bf_decode_stored(body, body.size);

	bf_attach_stored(filter, body);
	return filter;
}

const BfFilter *
bf_detoast_filter(Datum datum)
{
	BfValue *value = bf_expanded_value(datum);

	return value != NULL ? bf_value_read(value, 0) : filter_in_flat(PG_DETOAST_DATUM_PACKED(datum));
}

const BfFilter *
bf_detoast_arrays(Datum datum)
{
	return bf_unpacked(bf_detoast_filter(datum));
}

BfFilter *
bf_detoast_header(Datum datum)
{
	struct varlena *raw = (struct varlena *) DatumGetPointer(datum);
	BfValue *value = bf_expanded_value(datum);

	if (value != NULL)
	{
		BfFilter *header = bf_copy_header(&value->filter, CurrentMemoryContext);

		bf_filter_detach(header,
						 bf_filter_is_empty(&value->filter) ? BF_FORM_EMPTY : BF_FORM_UNLOADED);
		return header;
	}
	if (!VARATT_IS_EXTERNAL(raw) && !VARATT_IS_COMPRESSED(raw))
		return bf_decode_stored(bf_flat_body(raw), VARSIZE_ANY_EXHDR(raw));

	/* A compressed value is expanded only as far as we read. */
	struct varlena *start = detoast_attr_slice(raw, 0, FIRST_SLICE_SIZE);
	size_t header_size = bf_header_size(bf_peek_layer_count(bf_flat_body(start)));

	if (header_size > FIRST_SLICE_SIZE)
	{
		pfree(start);
		start = detoast_attr_slice(raw, 0, (int32) header_size);
	}

	BfFilter *header =
		bf_decode_stored(bf_flat_body(start), toast_raw_datum_size(datum) - VARHDRSZ);

	pfree(start);
	return header;
}

MemoryContext
bf_value_context(MemoryContext parent)
{
	return AllocSetContextCreate(parent, "bloomfilter", ALLOCSET_SMALL_SIZES);
}

static BfValue *
new_value(MemoryContext context)
{
	BfValue *value = MemoryContextAllocZero(context, sizeof(BfValue));

	EOH_init_header(&value->header, &methods, context);
	return value;
}

BfValue *
bf_value_copy(const BfFilter *filter, MemoryContext context)
{
	BfValue *value = new_value(context);

	bf_value_assign(value, filter);
	return value;
}

BfValue *
bf_value_copy_datum(Datum datum, MemoryContext context)
{
	struct varlena *raw = (struct varlena *) DatumGetPointer(datum);
	BfValue *original = bf_expanded_value(datum);

	if (VARATT_IS_EXTERNAL_ONDISK(raw))
	{
		struct varatt_external pointer;

		VARATT_EXTERNAL_GET_POINTER(pointer, raw);

		/* Reading the stored bytes straight into the value's memory saves a copy. */
		BfValue *value = new_value(context);
		struct varlena *flat = bf_allocate_array(context, pointer.va_rawsize);

		bf_fetch_stored(&pointer, flat);
		bf_value_adopt(value, filter_in_flat(flat), flat);
		return value;
	}

	BfValue *copy = bf_value_copy(bf_detoast_filter(datum), context);

	if (original != NULL)
		copy->unchecked_adds = original->unchecked_adds;
	return copy;
}

BfValue *
bf_value_for_update(Datum datum, MemoryContext parent)
{
	if (!VARATT_IS_EXTERNAL_EXPANDED_RW(DatumGetPointer(datum)))
		return bf_value_copy_datum(datum, bf_value_context(parent));

	BfValue *value = bf_expanded_value(datum);

	bf_value_will_change(value);
	return value;
}

void
bf_value_note_removal(BfValue *value)
{
	if (!bf_filter_is_empty(&value->filter))
		return;
	value->filter.is_intersection = false;
	if (!value->filter.kind->foreign)
		value->filter.family = BF_FAMILY_NONE;
}

Datum
bf_value_lend(BfValue *value)
{
	return PointerGetDatum(
		memcpy(palloc(EXPANDED_POINTER_SIZE), value->header.eoh_ro_ptr, EXPANDED_POINTER_SIZE));
}

MemoryContext
bf_result_context(FunctionCallInfo fcinfo)
{
	MemoryContext aggregate_context;

	return AggCheckCallContext(fcinfo, &aggregate_context) ? aggregate_context
														   : CurrentMemoryContext;
}

static struct varlena *
encode_into(const BfEncoding *encoding, struct varlena *flat)
{
	bf_encode_body(encoding, (uint8_t *) VARDATA(flat));
	SET_VARSIZE(flat, VARHDRSZ + encoding->size);
	return flat;
}

static struct varlena *
encode(const BfEncoding *encoding, size_t spare)
{
	return encode_into(encoding,
					   bf_allocate_array(CurrentMemoryContext, VARHDRSZ + encoding->size + spare));
}

Datum
bf_flat_datum(const BfFilter *filter)
{
	bf_check_value_size(filter);

	BfEncoding encoding = bf_plan_encoding(filter, BF_FOR_WRITING);

	return PointerGetDatum(encode(&encoding, 0));
}

/* Whether a flat datum lacks the compact version that it could have, as only those of 1.0 do. */
static bool
can_shrink(Datum datum, const BfFilter *header)
{
	return bf_has_compact_form(header) && toast_raw_datum_size(datum) - VARHDRSZ >
											  bf_stored_header_size(header) + bf_cells_size(header);
}

Datum
bf_compact_datum(Datum datum)
{
	if (bf_expanded_value(datum) != NULL || !can_shrink(datum, bf_detoast_header(datum)))
		return datum;
	return PointerGetDatum(bf_encode_datum(datum, BF_FOR_WRITING));
}

/* Returns the flat form, whatever the datum holds, or NULL for a large stored value. */
static inline struct varlena *
read_if_cheap(Datum datum)
{
	struct varlena *raw = (struct varlena *) DatumGetPointer(datum);

	if (!VARATT_IS_EXTERNAL(raw) && !VARATT_IS_COMPRESSED(raw))
		return raw;
	if (VARATT_IS_EXTERNAL_ONDISK(raw) && toast_raw_datum_size(datum) > MAX_SIZE_READ_AT_ONCE)
		return NULL;
	return PG_DETOAST_DATUM_PACKED(datum);
}

/* Compares the headers, and only if they are equal reads the values that `flat` still lacks. */
static int
compare_decoded(const Datum datums[2], struct varlena *flat[2])
{
	BfFilter *filters[2];

	for (int i = 0; i < 2; i++)
		filters[i] = bf_detoast_header(flat[i] != NULL ? PointerGetDatum(flat[i]) : datums[i]);

	int order = bf_compare_headers(filters[0], filters[1]);

	if (order == 0)
	{
		for (int i = 0; i < 2; i++)
		{
			if (flat[i] == NULL)
				flat[i] = PG_DETOAST_DATUM_PACKED(datums[i]);
			bf_attach_body(filters[i], bf_flat_body(flat[i]));
		}
		order = bf_compare_cells(filters[0], filters[1]);
	}
	pfree(filters[0]);
	pfree(filters[1]);
	return order;
}

int
bf_compare_datums(Datum a, Datum b)
{
	const Datum datums[2] = {a, b};
	struct varlena *flat[2] = {read_if_cheap(a), read_if_cheap(b)};
	int order;

	if (flat[0] != NULL && flat[1] != NULL &&
		bf_bodies_sort_as_stored(bf_flat_body(flat[0]), bf_flat_body(flat[1])))
		order = memcmp(VARDATA_ANY(flat[0]), VARDATA_ANY(flat[1]), VARSIZE_ANY_EXHDR(flat[0]));
	else
		order = compare_decoded(datums, flat);
	for (int i = 0; i < 2; i++)
		if (flat[i] != NULL && PointerGetDatum(flat[i]) != datums[i])
			pfree(flat[i]);
	return (order > 0) - (order < 0);
}

/*
 * Release 1.0 stored a nearly empty filter as its whole array. This encodes such a value as a list
 * without holding the array in memory. It returns NULL for any other value, and gives up as soon as
 * the set bits would take a sixteenth of the array's memory.
 */
static struct varlena *
encode_if_sparse(struct varlena *stored)
{
	BfFilter *filter = bf_detoast_header(PointerGetDatum(stored));
	size_t size = can_shrink(PointerGetDatum(stored), filter) ? bf_filter_data_size(filter) : 0;
	size_t most = size / 16 / sizeof(uint32);
	uint32 *bits = palloc(most * sizeof(uint32));
	size_t count = 0;
	struct varlena *result = NULL;

	for (size_t at = 0; at < size && count < most; at += SEARCHED_SLICE_SIZE)
	{
		struct varlena *slice =
			detoast_attr_slice(stored, (int32) (bf_header_size(1) + at), SEARCHED_SLICE_SIZE);
		BfLayer layer = {.bits = bf_flat_body(slice).size * 8, .data = (uint8_t *) VARDATA(slice)};
		BfFilter part = {.kind = &bf_fixed_kind, .form = BF_FORM_ARRAYS, .layers = &layer};

		for (BfSetBits walk = bf_walk_set_bits(&part); count < most && bf_next_set_bit(&walk);)
			bits[count++] = (uint32) (at * 8 + walk.bit);
		pfree(slice);
		CHECK_FOR_INTERRUPTS();
	}
	if (count > 0 && count < most)
	{
		uint8 *list = palloc(bf_list_size(count * BF_MAX_GAP_SIZE));

		filter->form = BF_FORM_LIST;
		filter->list = (BfBitList){list, bf_list_write_union(filter, bits, count, list)};

		BfEncoding encoding = bf_plan_encoding(filter, BF_FOR_WRITING);

		result = encode(&encoding, BF_CHECKSUM_SIZE);
		pfree(list);
	}
	pfree(bits);
	pfree(filter);
	return result;
}

/*
 * Reads a stored value, and encodes it within that one copy if only its header changes. We read it
 * to where a fixed filter's array belongs in the result, so that the array need not move.
 */
static struct varlena *
encode_stored(struct varlena *stored, BfEncodingUse use)
{
	struct varatt_external pointer;

	VARATT_EXTERNAL_GET_POINTER(pointer, stored);

	bool is_worth_slicing = use == BF_FOR_WRITING && pointer.va_rawsize > SEARCHED_SLICE_SIZE &&
							!VARATT_EXTERNAL_IS_COMPRESSED(pointer);
	struct varlena *listed = is_worth_slicing ? encode_if_sparse(stored) : NULL;

	if (listed != NULL)
		return listed;

	size_t lead = use == BF_FOR_COMPARING ? bf_header_size(1) - BF_COMPACT_HEADER_SIZE : 0;
	char *memory =
		bf_allocate_array(CurrentMemoryContext, lead + pointer.va_rawsize + BF_CHECKSUM_SIZE);

	bf_fetch_stored(&pointer, (struct varlena *) (memory + lead));

	BfFilter *filter = filter_in_flat((struct varlena *) (memory + lead));
	BfEncoding encoding = bf_plan_encoding(filter, use);
	bool is_in_place = filter->form == BF_FORM_ARRAYS && encoding.gap_size == 0;
	struct varlena *result = is_in_place ? encode_into(&encoding, (struct varlena *) memory)
										 : encode(&encoding, BF_CHECKSUM_SIZE);

	if (!is_in_place)
		pfree(memory);
	pfree(filter);
	return result;
}

struct varlena *
bf_encode_datum(Datum datum, BfEncodingUse use)
{
	struct varlena *raw = (struct varlena *) DatumGetPointer(datum);
	BfValue *value = bf_expanded_value(datum);

	if (VARATT_IS_EXTERNAL_ONDISK(raw))
		return encode_stored(raw, use);
	if (value != NULL)
	{
		BfEncoding encoding = bf_plan_encoding(bf_value_settle(value), use);

		return encode(&encoding, BF_CHECKSUM_SIZE);
	}

	struct varlena *flat = PG_DETOAST_DATUM_PACKED(datum);
	BfFilter *filter = filter_in_flat(flat);
	BfEncoding encoding = bf_plan_encoding(filter, use);
	struct varlena *result = encode(&encoding, BF_CHECKSUM_SIZE);

	if (flat != raw)
		pfree(flat);
	pfree(filter);
	return result;
}

struct varlena *
bf_flat_begin(BfFilter *filter)
{
	bf_check_value_size(filter);

	size_t header_size = bf_stored_header_size(filter);
	size_t size = VARHDRSZ + header_size + bf_filter_data_size(filter);
	struct varlena *flat = bf_allocate_array(CurrentMemoryContext, size);

	SET_VARSIZE(flat, size);
	bf_filter_attach(filter, (uint8_t *) VARDATA(flat) + header_size);
	return flat;
}

Datum
bf_flat_finish(const BfFilter *filter, struct varlena *flat)
{
	BfEncoding encoding = bf_plan_encoding(filter, BF_FOR_WRITING);
	bool fits_in_place = filter->form != BF_FORM_LIST && encoding.gap_size == 0 &&
						 encoding.size <= VARSIZE(flat) - VARHDRSZ;

	return PointerGetDatum(fits_in_place ? encode_into(&encoding, flat) : encode(&encoding, 0));
}
