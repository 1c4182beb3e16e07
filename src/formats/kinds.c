#include "formats/kinds.h"

#include "core/native.h"

static const BfKind *const kinds[] = {
	&bf_fixed_kind,
	&bf_scalable_kind,
	&bf_counting_kind,
};

const BfKind *
bf_kind_by_id(int id)
{
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if ((int) kinds[i]->id == id)
			return kinds[i];
	return NULL;
}
