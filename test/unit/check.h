/* A small harness: each test_*.c is one program that prints TAP, for prove. */
#ifndef BF_CHECK_H
#define BF_CHECK_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

static int checks_run;
static int checks_failed;

/* CHECK(condition, printf-style description) */
#define CHECK(condition, ...)                                                                      \
	do                                                                                             \
	{                                                                                              \
		bool check_passed = (condition);                                                           \
		checks_failed += !check_passed;                                                            \
		printf("%sok %d - ", check_passed ? "" : "not ", ++checks_run);                            \
		printf(__VA_ARGS__);                                                                       \
		printf("\n");                                                                              \
		if (!check_passed)                                                                         \
			printf("# failed at %s:%d\n", __FILE__, __LINE__);                                     \
	} while (0)

/* The program's exit status. */
static inline int
checks_done(void)
{
	printf("1..%d\n", checks_run);
	return checks_failed != 0;
}

/* A seeded generator that owes nothing to the hash under test. */
static inline uint64_t
next_random(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

#endif
