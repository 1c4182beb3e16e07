/* Runs the query of a bulk load, and streams its keys to whoever loads them. */
#ifndef BF_NAMED_FUNCTIONS_KEY_QUERY_H
#define BF_NAMED_FUNCTIONS_KEY_QUERY_H

#include "named/progress.h"
#include "keys/keys.h"

/* A loader declares a struct that begins with this one, and fills in the first four fields. */
typedef struct BfKeyQuery
{
	const char *function; /* the SQL function to name in errors */
	BfProgress *progress; /* counts the rows, NULLs included */

	/* Gives the reader its filter, once the type of the keys is known. What it allocates lasts for
	 * the load. */
	void (*start)(struct BfKeyQuery *query);

	/* Takes a key that is not NULL. What it allocates is freed after the row. */
	void (*take)(struct BfKeyQuery *query, BfBytes key);

	BfKeyReader reader;
} BfKeyQuery;

/* Raises an error unless the text is one query that returns one column. It may run in parallel. */
void bf_run_key_query(BfKeyQuery *query, const char *text);

#endif
