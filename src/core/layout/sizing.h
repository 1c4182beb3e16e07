/*
 * How large a native layer must be to keep an error rate, and what rate a given layer has. The
 * textbook formula would promise too much, because this layout keeps a key's bits together.
 */
#ifndef BF_CORE_LAYOUT_SIZING_H
#define BF_CORE_LAYOUT_SIZING_H

#include "core/filter.h"

typedef struct BfSize
{
	double bits; /* a whole number; it may be far beyond 2^64 */
	uint32_t hashes;
} BfSize;

/* The smallest layer that keeps the rate with this many keys. It is the same on every machine. */
BfSize bf_lanes_size(double keys, double error_rate);

/* The expected rate of a layer that holds this many keys. */
double bf_lanes_rate(const BfLayer *layer, double keys);

/* The textbook's formulas, for a filter that scatters a key's bits over the whole array. */
BfSize bf_textbook_size(double keys, double error_rate);
double bf_textbook_rate(double bits, double hashes, double keys);

/*
 * The C library's exp() and log() differ between systems in the last digit, which could change a
 * filter's size, and so its bytes. These use only operations whose rounding IEEE 754 prescribes.
 */
double bf_exp(double x); /* x must be between -700 and 700 */
double bf_log(double x); /* x must be finite and above 0 */

#endif
