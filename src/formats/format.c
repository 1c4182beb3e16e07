/* The steps of creating, reading and writing a filter that all formats share. */
#include "formats/format.h"

#include "core/kinds/native.h"

void
bf_format_reset(const BfFormat *format, BfFilter *filter)
{
	*filter = (BfFilter){
		.kind = &format->kind,
		.family = filter->family,
		.layer_count = 1,
		.layers = filter->layers,
	};
	filter->layers[0] = (BfLayer){0};
}

static bool
check_expansion(const BfFormat *format, int32_t expansion, BfError *error)
{
	if (expansion < 0 || expansion > BF_MAX_EXPANSION)
		return bf_fail(error, BF_BAD_ARGUMENT, "expansion must be between 0 and %d, not %d",
					   BF_MAX_EXPANSION, (int) expansion);
	if (expansion == 0 || format->can_grow)
		return true;
	bf_fail(error, BF_BAD_ARGUMENT, "expansion must be 0 for a %s filter, not %d",
			format->kind.name, (int) expansion);
	return bf_hint(error, "Only pybloom and redis filters can grow.");
}

bool
bf_format_create(const BfFormat *format, const BfForeignRequest *request, BfFilter *filter,
				 BfError *error)
{
	BfForeignRequest sized = *request;

	if (format->takes_zero_capacity && sized.capacity == 0)
		sized.capacity = 1;
	bf_format_reset(format, filter);
	return bf_check_capacity_and_rate(sized.capacity, sized.error_rate, error) &&
		   check_expansion(format, sized.expansion, error) && format->size(filter, &sized, error) &&
		   bf_filter_prepare(filter, error);
}

bool
bf_format_read(const BfFormat *format, BfBytes input, BfFilter *filter, BfError *error)
{
	BfReader reader = {.input = input, .kind = &format->kind, .error = error};

	bf_format_reset(format, filter);
	if (!format->read(filter, &reader) || !bf_read_end(&reader))
		return false;

	/* The kind's own checks go first, because their messages name the format. */
	return format->kind.prepare(filter, error) && bf_filter_prepare(filter, error);
}

size_t
bf_format_write(const BfFormat *format, const BfFilter *filter, uint8_t *output)
{
	BfWriter writer = {.output = output};

	format->write(filter, &writer);
	return writer.size;
}
