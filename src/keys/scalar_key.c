/* Looks a type up in the table of families, and checks the collation and encoding of text. */
#include "postgres.h"

#include "keys/scalar_key.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "formats/parquet_type.h"
#include "keys/convert.h"
#include "keys/families.h"
#include "keys/key_bytes.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static void
check_collation(Oid type, Oid collation)
{
	/* When two collations conflict, we cannot tell whether one of them is nondeterministic. */
	if (!OidIsValid(collation) && type_is_collatable(type))
		ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
				errmsg("could not determine which collation the key has"),
				errhint("Use the COLLATE clause to set the collation explicitly."));
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s keys cannot have the nondeterministic collation \"%s\"",
					   format_type_be(type), get_collation_name(collation)),
				errdetail("Strings that it calls equal would be different keys."),
				errhint("Normalize the key and cast it to a deterministic collation, as in "
						"lower(key) COLLATE \"C\"."));
}

/* Finds the conversion in pg_catalog alone, so that search_path cannot change a key. */
static Oid
conversion_to_utf8(void)
{
	int encoding = GetDatabaseEncoding();

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		return InvalidOid;

	Oid conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);

	if (!OidIsValid(conversion))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("text keys in encoding %s cannot be converted to UTF-8",
					   GetDatabaseEncodingName()),
				errhint("Use bytea keys."));
	return conversion;
}

void
bf_scalar_reader_init(BfKeyReader *reader, Oid type, Oid collation)
{
	*reader = (BfKeyReader){.type = getBaseType(type)};
	reader->own_family = bf_find_family(reader->type, &reader->read_own);
	if (reader->own_family == BF_FAMILY_NONE)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("type %s is not supported as a bloomfilter key", format_type_be(reader->type)),
			errhint("%s", bf_unsupported_key_hint(reader->type)));

	if (bf_is_text_family(reader->own_family))
	{
		check_collation(type, collation);
		reader->to_utf8 = conversion_to_utf8();
		if (OidIsValid(reader->to_utf8))
			reader->read_own = bf_read_text;
	}
	else if (reader->own_family == BF_FAMILY_JSONB)
		reader->to_utf8 = conversion_to_utf8();
	bf_scalar_read_as(reader, reader->own_family);
}

/* A char(n) key has the same bytes in every filter of text, but the filter must record it. */
static void
read_as_text(BfKeyReader *reader, BfFamily family)
{
	bool is_char = reader->own_family == BF_FAMILY_CHAR;

	reader->family = is_char ? bf_join_families(family, BF_FAMILY_CHAR) : family;
	reader->read =
		is_char || family == BF_FAMILY_TEXT ? reader->read_own : bf_read_text_beside_char;
	reader->never_fails =
		(is_char || family != BF_FAMILY_TEXT_AND_CHAR) && !OidIsValid(reader->to_utf8);
}

bool
bf_scalar_read_as(BfKeyReader *reader, BfFamily family)
{
	if (bf_is_text_family(family) && bf_is_text_family(reader->own_family))
		read_as_text(reader, family);
	else
	{
		BfReadKey read = family == reader->own_family   ? reader->read_own
						 : bf_is_parquet_family(family) ? bf_find_parquet_conversion(reader, family)
														: bf_find_conversion(reader, family);

		if (read == NULL)
			return false;
		reader->family = family;
		reader->read = read;
		reader->never_fails = read == reader->read_own && !OidIsValid(reader->to_utf8);
	}
	reader->is_verbatim = reader->read == bf_read_varlena;
	return true;
}
