#include "postgres.h"

#include "named/lookup/name.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "named/compat.h"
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

/* Returns the length of the part of a name that starts at *next, and moves *next past it. */
static int
measure_part(const char **next)
{
	const char *at = *next;
	int length = 0;

	while (scanner_isspace(*at))
		at++;
	if (*at == '"')
		for (at++; *at != '\0' && (*at != '"' || *++at == '"'); at++)
			length++;
	for (; *at != '\0' && *at != '.'; at++)
		length += !scanner_isspace(*at);
	*next = *at == '.' ? at + 1 : at;
	return length;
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

	/* SplitIdentifierString() has silently cut long parts short, so measure them ourselves. */
	for (const char *next = whole; *next != '\0';)
		if (measure_part(&next) >= NAMEDATALEN)
			refuse_long_name(whole, size);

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
