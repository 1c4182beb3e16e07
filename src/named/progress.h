/*
 * Shows a load in pg_stat_progress_copy, as a COPY FROM into its filter, and in notices.
 *
 * A session has one slot for progress, and commands do not nest in it. So a load that starts inside
 * a COPY, an index build or another load leaves the slot alone. PostgreSQL empties the slot when an
 * error ends the load.
 */
#ifndef BF_NAMED_PROGRESS_H
#define BF_NAMED_PROGRESS_H

#include "datatype/timestamp.h"
#include "utils/relcache.h"

typedef struct BfProgress
{
	Relation filter;
	bool has_slot; /* false if the slot is another command's */
	uint64 rows;   /* the rows read so far, which the load counts here */
	TimestampTz started;
	TimestampTz notified;
} BfProgress;

BfProgress bf_progress_begin(Relation filter);
void bf_progress_show_rows(const BfProgress *progress);

/* Sends a NOTICE, unless one was sent in the last few seconds. Does nothing for NULL. */
void bf_progress_notify(BfProgress *progress, const char *activity, double fraction_done);

void bf_progress_end(BfProgress *progress);

#endif
