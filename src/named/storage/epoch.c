#include "postgres.h"

#include "named/storage/epoch.h"

uint64 bf_epoch = 0;
