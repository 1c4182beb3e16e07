/*
 * Chooses between the scalar and the vector version of the inner loops, the kernels. The choice is
 * made at run time, so that one build suits every CPU. Both versions write the same bytes.
 */
#ifndef BF_CORE_CPU_H
#define BF_CORE_CPU_H

#include <stdbool.h>

/*
 * The kernel `name` is the two functions name_avx2 and name_scalar, or only the second on other
 * architectures. BF_KERNEL() calls the one that was chosen, and BF_KERNEL_ADDRESS() points to it.
 */
#ifdef __x86_64__
#define BF_HAVE_AVX2 1
#define BF_AVX2 __attribute__((target("avx2,bmi2,popcnt")))
#define BF_IF_AVX2(...) __VA_ARGS__
#define BF_KERNEL(name, ...) (bf_use_avx2 ? name##_avx2(__VA_ARGS__) : name##_scalar(__VA_ARGS__))
#define BF_KERNEL_ADDRESS(name) (bf_use_avx2 ? name##_avx2 : name##_scalar)
#else
#define BF_IF_AVX2(...)
#define BF_KERNEL(name, ...) name##_scalar(__VA_ARGS__)
#define BF_KERNEL_ADDRESS(name) name##_scalar
#endif

/* Defines a kernel whose versions have one body, and differ only in how it is compiled. */
#define BF_DEFINE_KERNEL(type, name, parameters, body)                                             \
	static type name##_scalar parameters                                                           \
	{                                                                                              \
		body;                                                                                      \
	}                                                                                              \
	BF_IF_AVX2(BF_AVX2 static type name##_avx2 parameters { body; })

/* False until bf_choose_kernels() finds the instructions. */
extern __attribute__((visibility("hidden"))) bool bf_use_avx2;

void bf_choose_kernels(bool allow_vectors);

#endif
