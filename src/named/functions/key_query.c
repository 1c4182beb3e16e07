/* The executor hands each row straight to us, so no rows are stored, however many there are. */
#include "postgres.h"

#include "named/functions/key_query.h"

#include "executor/spi.h"
#include "utils/memutils.h"

/* Reading the clock for every row would slow the load down. */
#define ROWS_PER_CLOCK_READING 1024

typedef struct Receiver
{
	DestReceiver callbacks;
	BfKeyQuery *query;
	MemoryContext context;
	MemoryContext row_context;
	bool started;
} Receiver;

static void
refuse_query(const BfKeyQuery *query, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s needs one query that returns one column", query->function),
			errdetail("%s", detail));
}

static void
start_rows(DestReceiver *callbacks, int operation, TupleDesc columns)
{
	Receiver *receiver = (Receiver *) callbacks;
	BfKeyQuery *query = receiver->query;

	if (columns->natts != 1)
		refuse_query(query, psprintf("The query returns %d columns.", columns->natts));

	MemoryContext caller = MemoryContextSwitchTo(receiver->context);
	Form_pg_attribute column = TupleDescAttr(columns, 0);

	bf_key_reader_init(&query->reader, column->atttypid, column->attcollation);
	query->start(query);
	receiver->started = true;
	MemoryContextSwitchTo(caller);
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *callbacks)
{
	Receiver *receiver = (Receiver *) callbacks;
	BfKeyQuery *query = receiver->query;
	bool is_null;
	Datum key = slot_getattr(row, 1, &is_null);
	MemoryContext caller = MemoryContextSwitchTo(receiver->row_context);

	if (!is_null)
		query->take(query, bf_read_key_to_add(&query->reader, key));
	if (++query->progress->rows % ROWS_PER_CLOCK_READING == 0)
		bf_progress_notify(query->progress, "reading", 0);
	bf_progress_show_rows(query->progress);
	MemoryContextSwitchTo(caller);
	if (!receiver->row_context->isReset)
		MemoryContextReset(receiver->row_context);
	return true;
}

static void
do_nothing(DestReceiver *callbacks)
{
}

void
bf_run_key_query(BfKeyQuery *query, const char *text)
{
	Receiver receiver = {
		.callbacks = {receive_row, start_rows, do_nothing, do_nothing, DestTuplestore},
		.query = query,
		.context = CurrentMemoryContext,
		.row_context =
			AllocSetContextCreate(CurrentMemoryContext, "bf.load row", ALLOCSET_DEFAULT_SIZES),
	};
	SPIExecuteOptions options = {.dest = &receiver.callbacks};

	SPI_connect();

	SPIPlanPtr plan = SPI_prepare_cursor(text, 0, NULL, CURSOR_OPT_PARALLEL_OK);

	if (!SPI_is_cursor_plan(plan))
		refuse_query(query, "The text holds several statements, or none that returns rows.");

	int result = SPI_execute_plan_extended(plan, &options);

	if (result < 0 || !receiver.started)
		refuse_query(query, psprintf("Running it gave %s.", SPI_result_code_string(result)));
	SPI_finish();
	bf_progress_show_rows(query->progress);
}
