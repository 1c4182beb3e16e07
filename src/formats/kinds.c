/* The lists of kinds. A new kind must be added here before its stored filters can be read. */
#include "formats/kinds.h"

#include "core/kinds/native.h"
#include "core/kinds/static.h"

static const BfKind *const native_kinds[] = {
	&bf_fixed_kind, &bf_scalable_kind, &bf_counting_kind, &bf_static_kind, NULL,
};

const BfFormat *const bf_formats[] = {
	&bf_guava_format,
	&bf_spark_format,
	&bf_parquet_format,
	&bf_pybloom_format,
	&bf_pybloom4_format,
	&bf_redis_format,
	NULL,
};

const BfKind *
bf_kind_by_id(int id)
{
	for (const BfKind *const *kind = native_kinds; *kind != NULL; kind++)
		if ((int) (*kind)->id == id)
			return *kind;
	for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
		if ((int) (*format)->kind.id == id)
			return &(*format)->kind;
	return NULL;
}

const BfFormat *
bf_format_of(const BfKind *kind)
{
	const BfFormat *const *format = bf_formats;

	while (*format != NULL && &(*format)->kind != kind)
		format++;
	return *format;
}
