/*
 * Opens each sort of datum for probing: stored out of line, expanded, compressed or plain. A site
 * remembers the last one, so that a scan does not decode the same header for every row.
 */
#include "postgres.h"

#include "value/probe.h"

#include "core/encoding.h"
#include "utils/memutils.h"

static void
forget_slice(BfProbeSite *site)
{
	if (site->slice != NULL)
		pfree(site->slice);
	site->slice = NULL;
}

/* The caller's context may be reset before the next read, so the site keeps its own copy. */
static void
keep_slice(BfProbeSite *site, struct varlena *slice)
{
	forget_slice(site);
	site->slice = memcpy(MemoryContextAlloc(site->context, VARSIZE(slice)), slice, VARSIZE(slice));
	site->slice_lifetime = bf_cache_lifetime;
	pfree(slice);
}

static const uint8_t *
read_slice(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	BfProbeSite *site = (BfProbeSite *) source;
	const BfFilter *filter = site->entry->filter;
	struct varlena *stored = (struct varlena *) site->stored;

	offset += site->entry->pointer.va_rawsize - VARHDRSZ - bf_cells_size(filter);
	for (const BfLayer *older = filter->layers; older < layer; older++)
		offset += bf_layer_size(filter, older);

	/* A compressed filter can only be read whole, so it is kept until another filter comes. */
	if (VARATT_EXTERNAL_IS_COMPRESSED(site->entry->pointer))
	{
		if (site->slice == NULL)
			keep_slice(site, detoast_attr(stored));
		return (const uint8_t *) VARDATA(site->slice) + offset;
	}
	keep_slice(site, detoast_attr_slice(stored, (int32) offset, (int32) size));
	return (const uint8_t *) VARDATA(site->slice);
}

BfProbeSite *
bf_probe_site_create(MemoryContext context)
{
	BfProbeSite *site = MemoryContextAllocZero(context, sizeof(BfProbeSite));

	site->source.read = read_slice;
	site->context = context;
	bf_cache_hold(context);
	return site;
}

static BfProbe
open_stored(BfProbeSite *site, struct varlena *stored, uint64 probes)
{
	if (!bf_is_last_stored(site, stored))
	{
		if (site->slice_lifetime != bf_cache_lifetime ||
			memcmp(site->stored, stored, TOAST_POINTER_SIZE) != 0)
			forget_slice(site);
		site->entry = bf_cache_find(stored);
		site->generation = bf_cache_generation;
		memcpy(site->stored, stored, TOAST_POINTER_SIZE);
	}
	if (unlikely(site->entry->filter->form != BF_FORM_ARRAYS))
		bf_cache_note_probes(site->entry, probes);
	if (site->entry->filter->form != BF_FORM_UNLOADED)
		forget_slice(site);
	return (BfProbe){site->entry->filter, &site->source};
}

/* Forgets the last datum, and switches to the context that holds what is known of the next. */
static MemoryContext
begin_inline(BfProbeSite *site)
{
	if (site->inline_context == NULL)
		site->inline_context =
			AllocSetContextCreate(site->context, "bloomfilter probe", ALLOCSET_SMALL_SIZES);
	site->seen.size = 0;
	MemoryContextReset(site->inline_context);
	return MemoryContextSwitchTo(site->inline_context);
}

static void
remember(BfProbeSite *site, const uint8_t *bytes, size_t size)
{
	site->seen = (BfBytes){memcpy(palloc(size), bytes, size), size};
}

/* If the header is the same as last time, we only have to point the layers at the new arrays. */
static BfProbe
open_flat(BfProbeSite *site, struct varlena *flat)
{
	BfBytes body = bf_flat_body(flat);

	if (site->compressed || site->seen.size == 0 ||
		!bf_reattach_body(site->filter, site->seen, body))
	{
		MemoryContext caller = begin_inline(site);

		site->compressed = false;
		site->filter = bf_decode_stored(body, body.size);
		bf_attach_stored(site->filter, body);
		remember(site, body.data, body.size - bf_cells_size(site->filter));
		MemoryContextSwitchTo(caller);
	}
	else if (unlikely(site->filter->kind->check_cells != NULL) && body.size <= BLCKSZ)
	{
		/*
		 * This may be another row's value, straight from disk. A larger one cannot be, and checking
		 * a large constant again for every row would take too long.
		 */
		bf_attach_stored(site->filter, body);
	}
	return (BfProbe){site->filter, NULL};
}

static BfProbe
open_compressed(BfProbeSite *site, struct varlena *compressed)
{
	BfBytes bytes = {(const uint8_t *) compressed, VARSIZE(compressed)};

	if (!site->compressed || site->seen.size != bytes.size ||
		memcmp(site->seen.data, bytes.data, bytes.size) != 0)
	{
		MemoryContext caller = begin_inline(site);

		site->compressed = true;
		site->filter = (BfFilter *) bf_detoast_filter(PointerGetDatum(compressed));
		remember(site, bytes.data, bytes.size);
		MemoryContextSwitchTo(caller);
	}
	return (BfProbe){site->filter, NULL};
}

BfProbe
bf_probe_open(BfProbeSite *site, Datum datum, uint64 probes)
{
	struct varlena *raw = (struct varlena *) DatumGetPointer(datum);

	if (unlikely(VARATT_IS_EXTERNAL_INDIRECT(raw)))
	{
		struct varatt_indirect redirect;

		VARATT_EXTERNAL_GET_POINTER(redirect, raw);
		raw = redirect.pointer;
	}
	if (VARATT_IS_EXTERNAL_ONDISK(raw))
		return open_stored(site, raw, probes);
	if (VARATT_IS_EXTERNAL_EXPANDED(raw))
		return (BfProbe){bf_value_read(bf_expanded_value(PointerGetDatum(raw)), probes), NULL};
	return VARATT_IS_COMPRESSED(raw) ? open_compressed(site, raw) : open_flat(site, raw);
}
