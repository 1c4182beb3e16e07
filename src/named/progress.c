#include "postgres.h"

#include "named/progress.h"

#include "commands/progress.h"
#include "utils/backend_status.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#define NOTICE_INTERVAL_MS 5000

/* A query on file_fdw has reported its file's size, and goes on to report the bytes it reads. */
static void
take_slot(Oid filter)
{
	bool is_copy = MyBEEntry->st_progress_command == PROGRESS_COMMAND_COPY;
	int64 file_size = is_copy ? MyBEEntry->st_progress_param[PROGRESS_COPY_BYTES_TOTAL] : 0;

	pgstat_progress_start_command(PROGRESS_COMMAND_COPY, filter);
	pgstat_progress_update_param(PROGRESS_COPY_COMMAND, PROGRESS_COPY_COMMAND_FROM);
	pgstat_progress_update_param(PROGRESS_COPY_TYPE, PROGRESS_COPY_TYPE_CALLBACK);
	pgstat_progress_update_param(PROGRESS_COPY_BYTES_TOTAL, file_size);
}

BfProgress
bf_progress_begin(Relation filter)
{
	TimestampTz now = GetCurrentTimestamp();
	bool has_slot = MyBEEntry != NULL && MyBEEntry->st_progress_command == PROGRESS_COMMAND_INVALID;

	if (has_slot)
		take_slot(RelationGetRelid(filter));
	return (BfProgress){.filter = filter, .has_slot = has_slot, .started = now, .notified = now};
}

void
bf_progress_show_rows(const BfProgress *progress)
{
	if (!progress->has_slot)
		return;

	/* The load's query may have used the slot, or emptied it by catching an error. */
	if (unlikely(MyBEEntry->st_progress_command_target != RelationGetRelid(progress->filter)))
		take_slot(RelationGetRelid(progress->filter));
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64) progress->rows);
}

static void
send_notice(BfProgress *progress, const char *activity)
{
	progress->notified = GetCurrentTimestamp();

	double seconds = (double) (progress->notified - progress->started) / USECS_PER_SEC;

	ereport(NOTICE,
			errmsg("loading \"%s\": %llu rows in %.0f s, %.0f rows/s, %s",
				   RelationGetRelationName(progress->filter), (unsigned long long) progress->rows,
				   seconds, progress->rows / seconds, activity),
			errhidecontext(true));
}

void
bf_progress_notify(BfProgress *progress, const char *activity, double fraction_done)
{
	char text[64];

	if (progress == NULL ||
		!TimestampDifferenceExceeds(progress->notified, GetCurrentTimestamp(), NOTICE_INTERVAL_MS))
		return;
	snprintf(text, sizeof(text), fraction_done > 0 ? "%s (%.0f%%)" : "%s", activity,
			 100 * fraction_done);
	send_notice(progress, text);
}

void
bf_progress_end(BfProgress *progress)
{
	if (progress->notified != progress->started)
		send_notice(progress, "done");
	if (progress->has_slot)
		pgstat_progress_end_command();
}
