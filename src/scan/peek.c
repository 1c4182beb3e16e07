/* A key that is an expression is computed in a slot of its own, so as not to disturb the scan. */
#include "postgres.h"

#include "scan/peek.h"

#include "executor/executor.h"

void
bf_peek_init(BfPeek *peek, ScanState *node, Expr *key)
{
	*peek = (BfPeek){.columns = RelationGetDescr(node->ss_currentRelation)};
	while (IsA(key, RelabelType))
		key = ((RelabelType *) key)->arg;
	if (IsA(key, Var))
	{
		peek->column = ((Var *) key)->varattno;
		peek->is_varlena = TupleDescAttr(peek->columns, peek->column - 1)->attlen == -1;
		return;
	}
	peek->expression = ExecInitExpr(key, NULL);
	peek->context = CreateExprContext(node->ps.state);
	peek->context->ecxt_scantuple =
		ExecInitExtraTupleSlot(node->ps.state, peek->columns, &TTSOpsHeapTuple);
}

bool
bf_peek_computed_key(BfPeek *peek, HeapTuple tuple, Datum *key)
{
	bool is_null;

	if (HeapTupleHasExternal(tuple))
		return false;
	ResetExprContext(peek->context);
	ExecStoreHeapTuple(tuple, peek->context->ecxt_scantuple, false);
	*key = ExecEvalExprSwitchContext(peek->expression, peek->context, &is_null);
	ExecClearTuple(peek->context->ecxt_scantuple);
	return !is_null;
}

int
bf_peek_visible_rows(HeapScanDesc scan, Buffer buffer, OffsetNumber first, OffsetNumber *rows)
{
	Snapshot snapshot = scan->rs_base.rs_snapshot;
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	/* The flag is about the primary's snapshots, so a standby cannot trust it. */
	bool are_all_visible = PageIsAllVisible(page) && !snapshot->takenDuringRecovery;
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);

	for (OffsetNumber row = first; row <= last; row++)
	{
		ItemId item = PageGetItemId(page, row);

		if (!ItemIdIsNormal(item))
			continue;
		if (!are_all_visible)
		{
			HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
								   .t_tableOid = RelationGetRelid(scan->rs_base.rs_rd),
								   .t_data = (HeapTupleHeader) PageGetItem(page, item)};

			ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), row);
			if (!HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer))
				continue;
		}
		rows[count++] = row;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}
