/*
 * A bloomfilter datum, which is either flat or expanded. A flat datum is a varlena that holds the
 * body of the byte format, and is what tables store. An expanded datum (BfValue) is a filter in
 * memory. Only that form is ever changed, which lets nested calls and aggregates add keys without
 * copying the filter each time.
 */
#ifndef BF_VALUE_VALUE_H
#define BF_VALUE_VALUE_H

#include "access/detoast.h"
#include "compat.h"
#include "core/kinds/native.h"
#include "core/merge.h"
#include "fmgr.h"
#include "value/cells.h"

typedef bool (*BfInit)(BfFilter *filter, const BfRequest *request, BfError *error);

/* Makes an empty native filter in the current memory context. Raises for bad parameters. */
BfFilter *bf_new_filter(BfInit init, int64 capacity, double error_rate, int32 expansion);

/* The filter of bf_create_scalable(). An aggregate returns it when it has seen no rows. */
BfFilter *bf_default_filter(void);

/* The expanded form that a datum points to, or NULL if it is flat. */
BfValue *bf_expanded_value(Datum datum);

/*
 * Returns the datum's filter for reading, in whichever form it is: empty, arrays or a list. It may
 * point into the datum's own memory.
 */
const BfFilter *bf_detoast_filter(Datum datum);

/* Does the same for a caller that needs arrays. It builds them if the datum holds a list. */
const BfFilter *bf_detoast_arrays(Datum datum);

/*
 * Returns a palloc'd copy of the datum's parameters, and reads at most one slice to get them. Its
 * form is BF_FORM_EMPTY if the filter is empty, and otherwise BF_FORM_UNLOADED.
 */
BfFilter *bf_detoast_header(Datum datum);

/* The body of a flat value, which must be neither compressed nor stored out of line. */
static inline BfBytes
bf_flat_body(const struct varlena *flat)
{
	return (BfBytes){(const uint8_t *) VARDATA_ANY(flat), VARSIZE_ANY_EXHDR(flat)};
}

/* Reads a value that is stored out of line into memory from bf_allocate_array(). */
void bf_fetch_stored(const struct varatt_external *pointer, struct varlena *into);

/* Allocates a filter with as many layers as the header at the front of `start` needs. */
BfFilter *bf_allocate_filter_for(BfBytes start);

/* Decodes the header at the front of a stored body, into the current memory context. */
BfFilter *bf_decode_stored(BfBytes start, uint64 body_size);

/* Points such a filter at its cells in the whole body. Raises if they are damaged. */
void bf_attach_stored(BfFilter *filter, BfBytes body);

/* Raises for a source whose is_damaged has been set. */
void bf_report_damaged_slice(BfSource *source);

/*
 * Makes a memory context for one value. Whoever receives a value from bf_value_datum() may delete
 * its context, so such a value needs a context of its own.
 *
 * An aggregate's state does not, because it is only ever lent out. It should go straight into the
 * aggregate's context: hash aggregation visits every child context for each new group, so a context
 * for each state would take quadratic time.
 */
MemoryContext bf_value_context(MemoryContext parent);

/* These make an expanded copy directly in `context`. The copy of an empty filter has no arrays. */
BfValue *bf_value_copy(const BfFilter *filter, MemoryContext context);
BfValue *bf_value_copy_datum(Datum datum, MemoryContext context);

/* Returns the datum's own value if the caller may change it, or else a copy under `parent`. */
BfValue *bf_value_for_update(Datum datum, MemoryContext parent);

/*
 * Call this after clearing cells. A value that has become empty forgets its key family, and that an
 * intersection made it, just as it would if it were stored and read back.
 */
void bf_value_note_removal(BfValue *value);

static inline Datum
bf_value_datum(BfValue *value)
{
	return EOHPGetRWDatum(&value->header);
}

/*
 * Returns a read-only pointer to the value, for an aggregate's final function. The pointer is
 * allocated in the current memory context, because servers before 16 would otherwise copy the whole
 * filter.
 */
Datum bf_value_lend(BfValue *value);

/* Where a function should put the value that it returns. An aggregate keeps it between rows. */
MemoryContext bf_result_context(FunctionCallInfo fcinfo);

/* Makes a flat copy. Raises if the filter is too large to be a value. */
Datum bf_flat_datum(const BfFilter *filter);

/* Shrinks a filter that release 1.0 stored in the plain version, and returns any other as it is. */
Datum bf_compact_datum(Datum datum);

/* Returns -1, 0 or 1, by the headers and then the cells. It leaves no memory allocated. */
int bf_compare_datums(Datum a, Datum b);

/* Encodes a datum anew. The result is palloc'd, and has room for a checksum after its end. */
struct varlena *bf_encode_datum(Datum datum, BfEncodingUse use);

/*
 * Builds a flat value with no second copy. bf_flat_begin() checks the size and points the layers
 * of a prepared filter at arrays that are not initialized; fill them, then call bf_flat_finish().
 */
struct varlena *bf_flat_begin(BfFilter *filter);
Datum bf_flat_finish(const BfFilter *filter, struct varlena *flat);

/*
 * Combines another filter, in any form, into the value. If the two cannot be combined, this raises
 * an error and changes nothing. It does not check whether a union is overfull.
 *
 * An aggregate over no rows cannot know which parameters were meant, so an empty filter combines
 * with a filter of any parameters.
 */
void bf_value_combine(BfValue *value, const BfFilter *other, BfMerge merge);

#endif
