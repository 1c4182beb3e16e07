#include "postgres.h"

#include "named/functions/name.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "compat.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#define MAX_PARTS 3
/* Every part may be quoted, and every character in it a doubled quote. */
#define MAX_TEXT_SIZE (MAX_PARTS * 2 * (NAMEDATALEN + 2))

static void
refuse_long_name(const char *name, int size)
{
	int shown = pg_mbcliplen(name, size, 2 * NAMEDATALEN);

	ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
			errmsg("filter name \"%.*s%s\" is too long", shown, name, shown < size ? "..." : ""),
			errdetail("A name, like its schema's, has at most %d bytes.", NAMEDATALEN - 1));
}

static bool
is_identifier_byte(char byte, bool is_first)
{
	return byte == '_' || IS_HIGHBIT_SET(byte) || (byte >= 'a' && byte <= 'z') ||
		   (byte >= 'A' && byte <= 'Z') ||
		   (!is_first && (byte == '$' || (byte >= '0' && byte <= '9')));
}

/*
 * SQL's own identifiers are known to ignore case. But a name such as user:Ab:seen is made from
 * data, so folding it would give two users one filter.
 */
static void
check_case(const char *whole, const char *part, int length)
{
	bool is_identifier = true;

	for (int i = 0; i < length; i++)
		is_identifier &= is_identifier_byte(part[i], i == 0);
	if (is_identifier || memcmp(part, downcase_identifier(part, length, false, false), length) == 0)
		return;

	const char *literal = quote_literal_cstr(pnstrdup(part, length));

	ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
			errmsg("filter name \"%s\" has a capital letter, but no double quotes", whole),
			errdetail("Names that differ only in case would be one filter."),
			errhint("Write quote_ident(%s) to keep its case, or lower(%s) to ignore it.", literal,
					literal));
}

/* Checks the part of a name that starts at `at`, and returns where the next one starts. */
static const char *
check_part(const char *whole, const char *at)
{
	int length = 0;

	while (scanner_isspace(*at))
		at++;

	const char *start = at;

	if (*start == '"')
		for (at++; *at != '\0' && (*at != '"' || *++at == '"'); at++)
			length++;
	for (; *at != '\0' && *at != '.'; at++)
		length += !scanner_isspace(*at);
	if (length >= NAMEDATALEN)
		refuse_long_name(whole, (int) strlen(whole));
	if (*start != '"')
		check_case(whole, start, length);
	return *at == '.' ? at + 1 : at;
}

RangeVar *
bf_parse_name(const text *name)
{
	int size = VARSIZE_ANY_EXHDR(name);

	if (size > MAX_TEXT_SIZE)
		refuse_long_name(VARDATA_ANY(name), size);

	const char *whole = text_to_cstring(name);
	List *parts;

	if (!SplitIdentifierString(pstrdup(whole), '.', &parts) || parts == NIL ||
		list_length(parts) > MAX_PARTS || *(char *) llast(parts) == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid filter name \"%s\"", whole),
				errhint("A name is read like a table's. Put one with spaces or dots in double "
						"quotes, as quote_ident does."));

	/* SplitIdentifierString() has silently shortened and folded the parts, so look at the text. */
	for (const char *next = whole; *next != '\0';)
		next = check_part(whole, next);

	ListCell *cell;

	foreach (cell, parts)
		lfirst(cell) = makeString(lfirst(cell));
	return makeRangeVarFromNameList(parts);
}

Oid
bf_peek_at_name(const text *name)
{
	int size = VARSIZE_ANY_EXHDR(name);
	List *parts;

	if (size > MAX_TEXT_SIZE || !SplitIdentifierString(text_to_cstring(name), '.', &parts) ||
		parts == NIL)
		return InvalidOid;
	if (list_length(parts) == 1)
		return RelnameGetRelid(linitial(parts));

	Oid schema = get_namespace_oid(list_nth(parts, list_length(parts) - 2), true);

	if (!OidIsValid(schema) ||
		object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		return InvalidOid;
	return get_relname_relid(llast(parts), schema);
}

void
bf_require_argument(FunctionCallInfo fcinfo, int argument, const char *what)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", what));
}
