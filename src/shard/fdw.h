/*
 * Runs a query of our own on a foreign server, over postgres_fdw's connection to it.
 *
 * So postgres_fdw does all of the networking, with its user mappings and password rules, and it
 * commits, rolls back and cancels the remote work together with the local transaction.
 */
#ifndef BF_SHARD_FDW_H
#define BF_SHARD_FDW_H

#include "foreign/foreign.h"
#include "nodes/pg_list.h"

typedef struct BfRemoteQuery BfRemoteQuery;

/* Raises an error unless the foreign server uses postgres_fdw. */
void bf_check_postgres_fdw(const ForeignServer *server);

/* Checks and locks a shard's foreign table, and returns its server. */
ForeignServer *bf_remote_server(Oid table);

/*
 * Returns a number that is the same for all tables that share a connection. It is the OID of the
 * user mapping of the table's owner.
 */
Oid bf_remote_connection(Oid table, const ForeignServer *server);

/*
 * Runs a query that gives one text value, and returns that value. This takes one round trip. The
 * parameters are C strings, and the table has been through bf_remote_server().
 */
char *bf_remote_run(Oid table, const char *query, List *parameters);

/* Waits until the server answers, and raises an error if the connection has been lost. */
static inline void
bf_remote_ping(Oid table)
{
	bf_remote_run(table, "SELECT ''", NIL);
}

/*
 * Runs a query in two steps, between which the server works on its own. That needs a cursor, and so
 * takes up to three round trips. If anything else needs the connection between the steps,
 * postgres_fdw first waits for our reply and keeps it.
 */
BfRemoteQuery *bf_remote_start(Oid table, const char *query, List *parameters);
char *bf_remote_finish(BfRemoteQuery *remote);

#endif
