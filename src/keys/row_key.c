/*
 * The bytes of a row are those of its fields, each after its length, so ('a', 'bc') is not
 * ('ab', 'c'). A NULL field is a length that no field can have.
 */
#include "postgres.h"

#include "keys/row_key.h"

#include "access/htup_details.h"
#include "compat.h"
#include "funcapi.h"
#include "keys/families.h"
#include "keys/key_bytes.h"
#include "keys/scalar_key.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#define NULL_FIELD "\xff\xff\xff\xff"

typedef struct Field
{
	AttrNumber column; /* dropped columns are not fields, so the numbers may have gaps */
	Oid type;
	Oid collation;
	BfKeyReader reader;
} Field;

/* The fields of the last row that was read. */
typedef struct BfRowReader
{
	int count;         /* 0 until the fields have been set up */
	BfFamily shape;    /* the family that their types give to the row */
	BfFamily produced; /* the family that their readers produce, or BF_FAMILY_NONE if unsure */
	Field fields[BF_MAX_ROW_FIELDS];
} BfRowReader;

/* Even a composite type is checked for every row, because ALTER TYPE can change it at any time. */
static bool
has_same_fields(const BfRowReader *row, TupleDesc columns)
{
	const Field *field = row->fields;
	const Field *end = field + row->count;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->attisdropped)
			continue;
		if (field == end || field->column != i + 1 || field->type != column->atttypid ||
			field->collation != column->attcollation)
			return false;
		field++;
	}
	return field == end && row->count > 0;
}

static void
set_up_fields(BfRowReader *row, TupleDesc columns)
{
	Field *field = row->fields;
	int count = 0;

	/* The reader may be used again after an error, so it claims nothing until we have finished. */
	row->count = 0;
	row->produced = BF_FAMILY_NONE;
	row->shape = BF_FAMILY_ROW;

	for (int i = 0; i < columns->natts; i++)
		count += !TupleDescAttr(columns, i)->attisdropped;
	if (count < BF_MIN_ROW_FIELDS || count > BF_MAX_ROW_FIELDS)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a row that is a bloomfilter key must have %d to %d fields, not %d",
					   BF_MIN_ROW_FIELDS, BF_MAX_ROW_FIELDS, count),
				count == 1 ? errhint("Pass the field itself as the key.") : 0);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->attisdropped)
			continue;
		if (type_is_rowtype(column->atttypid))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("a row that is a bloomfilter key cannot contain another row"),
					errhint("List the inner row's fields in the outer one, as in ROW(a, (b).*)."));
		field->column = (AttrNumber) (i + 1);
		field->type = column->atttypid;
		field->collation = column->attcollation;
		bf_scalar_reader_init(&field->reader, field->type, field->collation);
		row->shape = bf_row_append(row->shape, field->reader.own_family);
		field++;
	}
	row->count = count;
}

/* Returns the family that the filter would have after adding such rows. */
static BfFamily
set_field_families(BfRowReader *row, BfFamily family)
{
	BfFamily result = BF_FAMILY_ROW;

	row->produced = BF_FAMILY_NONE;
	if (row->count != bf_row_field_count(family))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a %s key does not suit a filter of %s keys", bf_family_name(row->shape),
					   bf_family_name(family)),
				errdetail("The key has %d fields, but the filter's keys have %d.", row->count,
						  bf_row_field_count(family)));

	for (int i = 0; i < row->count; i++)
	{
		BfKeyReader *reader = &row->fields[i].reader;
		BfFamily wanted = bf_row_field(family, i);

		if (!bf_scalar_read_as(reader, wanted))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("a %s key does not suit a filter of %s keys", bf_family_name(row->shape),
						   bf_family_name(family)),
					errdetail("Field %d has the type %s, where the filter has %s.", i + 1,
							  format_type_be(reader->type), bf_family_name(wanted)),
					errhint("Treat that field as the key. %s",
							bf_conversion_hint(reader->own_family, wanted)));
		result = bf_row_append(result, reader->family);
	}
	row->produced = result;
	return result;
}

static bool
read_row(BfKeyReader *reader, Datum value, BfBytes *key)
{
	BfRowReader *row = reader->row;
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc columns =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	StringInfoData bytes;

	if (unlikely(!has_same_fields(row, columns)))
	{
		set_up_fields(row, columns);
		if (reader->type != RECORDOID)
			reader->own_family = row->shape;
	}

	/* If no filter has decided the shape, this key does, until the reader gets another filter. */
	if (reader->family == BF_FAMILY_ROW)
		reader->family = row->shape;
	if (unlikely(row->produced != reader->family))
		reader->family = set_field_families(row, reader->family);

	initStringInfo(&bytes);
	for (Field *field = row->fields; field < row->fields + row->count; field++)
	{
		bool is_null;
		Datum datum = heap_getattr(&tuple, field->column, columns, &is_null);
		BfBytes part;

		if (is_null)
			appendStringInfoString(&bytes, NULL_FIELD);
		else
		{
			/* This returns false only for the families of other systems, which no field has. */
			field->reader.read(&field->reader, datum, &part);
			bf_append_part(&bytes, part);
		}
	}
	ReleaseTupleDesc(columns);
	*key = (BfBytes){(const uint8_t *) bytes.data, bytes.len};
	return true;
}

/* Reads text such as '(7,ann)' as a row of text fields, each of which is then parsed in turn. */
static bool
read_row_literal(BfKeyReader *reader, Datum value, BfBytes *key)
{
	BfBytes text = bf_text_bytes(reader->type, value);
	TupleDesc columns = CreateTemplateTupleDesc(bf_row_field_count(reader->family));
	BfKeyReader rows;

	for (int i = 1; i <= columns->natts; i++)
		TupleDescInitBuiltinEntry(columns, (AttrNumber) i, "field", TEXTOID, -1, 0);
	TupleDescFinalize(columns);
	BlessTupleDesc(columns);

	Datum row = OidInputFunctionCall(F_RECORD_IN, pnstrdup((const char *) text.data, text.size),
									 RECORDOID, columns->tdtypmod);

	bf_row_reader_init(&rows, RECORDOID, NULL);
	rows.family = reader->family;
	return read_row(&rows, row, key);
}

void
bf_row_reader_init(BfKeyReader *reader, Oid type, TupleDesc columns)
{
	*reader = (BfKeyReader){.type = type,
							.own_family = BF_FAMILY_ROW,
							.read_own = read_row,
							.row = palloc0(sizeof(BfRowReader))};
	if (columns != NULL)
	{
		set_up_fields(reader->row, columns);
		reader->own_family = reader->row->shape;
	}
	bf_row_read_as(reader, reader->own_family);
}

void
bf_row_read_as(BfKeyReader *reader, BfFamily family)
{
	BfRowReader *row = reader->row;
	bool has_known_fields = row != NULL && reader->own_family != BF_FAMILY_ROW && row->count > 0;

	reader->family = has_known_fields ? set_field_families(row, family) : family;
	reader->read = row != NULL ? read_row : read_row_literal;
	reader->is_verbatim = false;
	reader->never_fails = has_known_fields;
	for (int i = 0; has_known_fields && i < row->count; i++)
		reader->never_fails &= row->fields[i].reader.never_fails;
}

bool
bf_row_may_be_padded(BfFamily family, BfBytes key)
{
	const uint8_t *next = key.data;

	for (int i = 0; next < key.data + key.size; i++)
	{
		uint32 length = bf_load32(next);
		BfBytes field = {next + sizeof(length), length == PG_UINT32_MAX ? 0 : length};

		if (bf_scalar_may_be_padded(bf_row_field(family, i), field))
			return true;
		next = field.data + field.size;
	}
	return false;
}
