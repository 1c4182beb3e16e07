/*
 * Sets a reader up for a type and for a filter. A type that cannot be a key, or that does not suit
 * the filter, is refused here, so that reading each key needs no further checks.
 */
#include "postgres.h"

#include "keys/keys.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "formats/parquet_type.h"
#include "keys/families.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

void
bf_key_reader_init(BfKeyReader *reader, Oid type, Oid collation)
{
	if (type == RECORDOID)
		bf_row_reader_init(reader, type, NULL);
	else if (type_is_rowtype(type))
	{
		TupleDesc columns = lookup_rowtype_tupdesc_domain(type, -1, false);

		bf_row_reader_init(reader, columns->tdtypeid, columns);
		ReleaseTupleDesc(columns);
	}
	else
		bf_scalar_reader_init(reader, type, collation);
}

void
bf_key_reader_init_expression(BfKeyReader *reader, Expr *key)
{
	if (IsA(key, RowExpr) && ((RowExpr *) key)->row_typeid == RECORDOID)
		bf_row_reader_init(reader, RECORDOID, ExecTypeFromExprList(((RowExpr *) key)->args));
	else
		bf_key_reader_init(reader, exprType((Node *) key), exprCollation((Node *) key));
}

/* A stand-in gives one answer for all keys, so it takes any type, and needs none of its bytes. */
static bool
read_nothing(BfKeyReader *reader, Datum value, BfBytes *key)
{
	*key = (BfBytes){reader->scratch, 0};
	return true;
}

void
bf_key_reader_change_family(BfKeyReader *reader, const BfFilter *filter)
{
	BfFamily family = filter->family != BF_FAMILY_NONE ? filter->family : reader->own_family;

	/* Other systems' filters take only text, bytes and integers as their first key. */
	if (filter->family == BF_FAMILY_NONE && filter->kind->foreign)
	{
		if (family == BF_FAMILY_NUMBER)
			family = BF_FAMILY_INT8;
		else if (!bf_family_suits(family, true))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("a key of type %s does not suit a %s filter",
						   format_type_be(reader->type), filter->kind->name),
					errhint("%s", bf_conversion_hint(family, BF_FAMILY_TEXT)));
	}
	if (family == reader->family)
		return;

	bool can_be_row = reader->row != NULL || bf_is_text_family(reader->own_family);

	if (bf_is_stand_in_family(family))
	{
		reader->family = family;
		reader->read = read_nothing;
		reader->is_verbatim = false;
		reader->never_fails = true;
	}
	else if (bf_family_number(family) == BF_FAMILY_ROW && can_be_row)
		bf_row_read_as(reader, family);
	else if (reader->row != NULL || !bf_scalar_read_as(reader, family))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a key of type %s does not suit a filter of %s keys",
					   format_type_be(reader->type), bf_family_name(family)),
				errhint("%s", bf_conversion_hint(reader->own_family, family)));
}

void
bf_refuse_unfit_key(const BfKeyReader *reader, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(reader->type, &output, &is_varlena);
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("key %s does not fit a filter of %s keys", OidOutputFunctionCall(output, value),
				   bf_family_name(reader->family)));
	pg_unreachable();
}

BfFamily
bf_family_of_type(Oid key_type)
{
	BfKeyReader reader;

	if (get_typtype(key_type) == '\0')
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("type with OID %u does not exist", key_type));
	if (key_type == RECORDOID)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("key_type cannot be record, which does not say what the fields are"),
				errhint("Name a composite type, as made by CREATE TYPE ... AS (...)."));
	bf_key_reader_init(&reader, key_type, DEFAULT_COLLATION_OID);
	return reader.own_family;
}

BfFamily
bf_foreign_family(Oid key_type)
{
	switch (get_typtype(key_type) == TYPTYPE_DOMAIN ? getBaseType(key_type) : key_type)
	{
		case TEXTOID:
		case VARCHAROID:
			return BF_FAMILY_TEXT;
		case BYTEAOID:
			return BF_FAMILY_BYTEA;
		case INT4OID:
			return BF_FAMILY_INT4;
		case INT8OID:
			return BF_FAMILY_INT8;
		default:
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("key_type must be text, bytea, int4 or int8, not %s",
						   format_type_extended(key_type, -1, FORMAT_TYPE_ALLOW_INVALID)),
					errhint("Name the type that the other system's code hashes. In Parquet, that "
							"is bytea for a uuid, int4 for a date and int8 for a timestamp."));
	}
	pg_unreachable();
}

void *
bf_call_site_create(FunctionCallInfo fcinfo, size_t size, int argument, BfKeyArgument form)
{
	Oid type = form == BF_TEXT_KEY ? TEXTOID : get_fn_expr_argtype(fcinfo->flinfo, argument);
	Node *call = fcinfo->flinfo->fn_expr;

	if (!OidIsValid(type))
		ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
				errmsg("could not determine the type of the key"));

	/* The call's own collation may have come from another argument. */
	Oid collation = form != BF_TEXT_KEY && IsA(call, FuncExpr)
						? exprCollation(list_nth(((FuncExpr *) call)->args, argument))
						: PG_GET_COLLATION();
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	BfKeyReader *reader = palloc0(size);

	bf_key_reader_init(reader, form == BF_KEY_ARRAY ? get_base_element_type(type) : type,
					   collation);
	MemoryContextSwitchTo(caller);
	fcinfo->flinfo->fn_extra = reader;
	return reader;
}
