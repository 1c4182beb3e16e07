/* Sets up a call site's key reader from the expression that calls the function. */
#include "postgres.h"

#include "keys/call_site.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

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
