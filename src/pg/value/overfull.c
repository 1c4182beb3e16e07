#include "postgres.h"

#include "pg/value/overfull.h"

#include "utils/guc.h"

bool bf_allow_overfull = false;

void
bf_define_overfull_setting(void)
{
	DefineCustomBoolVariable("bloomfilter.allow_overfull",
							 "Lets adds and unions take a filter past its error rate.",
							 "Otherwise they are errors.", &bf_allow_overfull, bf_allow_overfull,
							 PGC_USERSET, 0, NULL, NULL, NULL);
}
