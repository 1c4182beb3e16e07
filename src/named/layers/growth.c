#include "named/layers/growth.h"

#include "core/kinds/native.h"

#include <math.h>

/*
 * An expiring filter divides time into periods of a quarter of its ttl. A period begins with the
 * first add after the last one has ended. A layer takes keys during one period only, and expires
 * one ttl after that period's end. So a key is kept for between 1 and 1.25 times the ttl.
 *
 * A pending key may reach the bits long after its period is over. It still goes to a layer of that
 * period, which becomes the current one for a moment.
 *
 * A period only ever begins later than the last. If the clock steps back, the current period just
 * lasts longer, and nothing is forgotten early.
 *
 * An expired layer is used again, and gets a new stamp in place of having its pages cleared. Under
 * an even flow five layers take turns, so each is made for a quarter of the capacity, and a tenth
 * more. A burst fills several layers in one period, and may need more than five. Those come in
 * groups of five, each `expansion` times larger than the last.
 *
 * The first five layers each get a sixth of the error rate. Those of group g get 1 / (60 g (g + 1))
 * of it, which adds up to a twelfth. So the rate is a bound whichever layers are alive, with enough
 * left over for a copy made by bf.get to go on growing as a scalable value.
 */
#define LAYERS_PER_GROUP 5

static double
expiring_capacity(const BfFilter *filter, int index)
{
	double capacity = ceil(0.275 * (double) filter->capacity);

	for (int i = 0; i < index / LAYERS_PER_GROUP; i++)
		capacity *= filter->expansion;
	return capacity;
}

bool
bf_expiring_layer(const BfFilter *filter, int index, BfLayer *layer, BfError *error)
{
	if (index >= BF_MAX_EXPIRING_LAYERS)
	{
		bf_fail(error, BF_PAST_LIMIT, "a filter with a ttl cannot have more than %d layers",
				BF_MAX_EXPIRING_LAYERS);
		return bf_hint(error, "Start with a larger capacity, or use an expansion of 2 or more.");
	}

	int group = index / LAYERS_PER_GROUP;
	double rate = filter->error_rate / (group == 0 ? 6 : 60.0 * group * (group + 1));
	double capacity = expiring_capacity(filter, index);

	/* A key that is a false positive is not counted, so a full layer has seen a few more. */
	return bf_native_layer(layer, capacity, rate, bf_lanes_size(capacity / (1 - rate), rate),
						   error);
}

/* Returns a sealed layer that still has room for keys of the period, or else the first expired. */
static int
choose_expiring_layer(const BfHeader *header, int64_t period, int64_t now, bool may_resume)
{
	int count = header->filter.layer_count;
	int index = 0;

	for (int i = 0; may_resume && i < count; i++)
		if (i != header->current && header->ages[i].period == period &&
			header->ages[i].keys < header->filter.layers[i].capacity)
			return i;
	while (index < count && !bf_layer_has_expired(header, index, now))
		index++;
	return index;
}

bool
bf_open_layer(BfHeader *header, int64_t period, int64_t now, bool may_resume, BfError *error)
{
	BfFilter *filter = &header->filter;
	BfTally *tally = &header->tally;
	int index = header->ttl > 0 ? choose_expiring_layer(header, period, now, may_resume)
								: filter->layer_count;
	bool is_new = index == filter->layer_count;

	if (is_new)
	{
		if (!(header->ttl > 0 ? bf_expiring_layer
							  : bf_scalable_layer)(filter, index, &filter->layers[index], error))
			return false;
		header->first_page[filter->layer_count++] = 0;
	}
	if (header->ttl > 0)
	{
		header->ages[header->current].keys = bf_current_load(header);
		/* The next revision is a stamp that no generation, not even an aborted one, has used. */
		if (is_new || header->ages[index].period != period)
			header->ages[index] = (BfAge){period, .stamp = is_new ? 0 : header->revision + 1};
		header->current = index;
	}
	else
		tally->sealed_keys += tally->keys;
	tally->keys = header->ttl > 0 ? header->ages[index].keys : 0;
	tally->claimed = 0;
	return bf_header_derive(header, error);
}

uint64_t
bf_room_to_grow(const BfHeader *header, int64_t now, uint64_t wanted)
{
	const BfFilter *filter = &header->filter;
	int most_layers = header->ttl > 0 ? BF_MAX_EXPIRING_LAYERS : BF_MAX_LAYERS;
	double capacity = (double) bf_newest_layer(filter)->capacity;
	/* A later layer has a lower rate, so its keys take at least as many bits as the newest's. */
	double most_keys = 8.0 * BF_MAX_NAMED_SIZE * capacity / (double) bf_newest_layer(filter)->bits;
	double room = 0;

	if (bf_is_non_scaling(header))
		return 0;
	for (int i = 0; header->ttl > 0 && i < filter->layer_count; i++)
		if (i != header->current && bf_layer_has_expired(header, i, now))
			room += (double) filter->layers[i].capacity;
	for (int i = filter->layer_count; i < most_layers && room < (double) wanted; i++)
	{
		capacity = header->ttl > 0 ? expiring_capacity(filter, i) : capacity * filter->expansion;
		if (capacity > most_keys)
			break;
		room += capacity;
	}
	return (uint64_t) room;
}
