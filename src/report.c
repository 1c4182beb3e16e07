/* The one place where the core's error codes become SQLSTATEs. */
#include "postgres.h"

#include "report.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "compat.h"
#include "utils/resowner.h"

int
bf_sqlstate(const BfError *error)
{
	static const int sqlstates[] = {
		[BF_BAD_ARGUMENT] = ERRCODE_INVALID_PARAMETER_VALUE,
		[BF_BAD_DATA] = ERRCODE_INVALID_BINARY_REPRESENTATION,
		[BF_PAST_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
		[BF_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
	};

	return sqlstates[error->code];
}

/* Runs inside ereport(), like errmsg() itself. */
static int
describe(int sqlstate, const BfError *error)
{
	errcode(sqlstate);
	errmsg_internal("%s", error->message);
	if (error->detail[0] != '\0')
		errdetail_internal("%s", error->detail);
	if (error->hint[0] != '\0')
		errhint("%s", error->hint);
	return 0;
}

void
bf_raise(const BfError *error)
{
	ereport(ERROR, describe(bf_sqlstate(error), error));
	pg_unreachable();
}

void
bf_report_input_error(Node *context, int sqlstate, const BfError *error)
{
	errsave(context, describe(sqlstate, error));
}

ErrorData *
bf_attempt(void (*work)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	/* A parallel query cannot start a subtransaction, so there an error is raised as usual. */
	if (IsInParallelMode())
	{
		work(argument);
		return NULL;
	}
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(argument);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error != NULL && (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
						  (RecoveryInProgress() &&
						   ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK)))
		ReThrowError(error);
	return error;
}

bool
bf_first_in_statement(TimestampTz *last)
{
	TimestampTz before = *last;

	*last = GetCurrentStatementStartTimestamp();
	return *last != before;
}
