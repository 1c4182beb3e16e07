/* Uses a filter that passed validation in every way, and aborts if a promise is broken. */
#ifndef BF_EXERCISE_H
#define BF_EXERCISE_H

#include "core/filter.h"

#define REQUIRE(condition) ((condition) ? (void) 0 : broken(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) void broken(const char *condition, const char *file, int line);

/* Keys are cut from `material`. The filter may lack its arrays, and is not changed. */
void exercise(const BfFilter *filter, BfBytes material);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
