#include "postgres.h"

#include "pages/epoch.h"

uint64 bf_epoch = 0;
