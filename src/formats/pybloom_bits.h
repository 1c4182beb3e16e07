/*
 * Sets and tests keys as pybloom does. A layer is divided into one slice for each hash. A digest of
 * the key is cut into numbers, and each number picks one bit of its slice.
 */
#ifndef BF_FORMATS_PYBLOOM_BITS_H
#define BF_FORMATS_PYBLOOM_BITS_H

#include "core/filter.h"
#include "formats/digest.h"

/* Returns the digest that a layer has before version 4.0. Later versions replace only MD5. */
BfDigest bf_pybloom3_digest(const BfLayer *layer);

void bf_pybloom_prepare_layer(const BfFilter *filter, BfLayer *layer);

/* `source` is NULL for a layer in memory. */
bool bf_pybloom_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
							BfSource *source);
bool bf_pybloom_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
bool bf_pybloom_is_set(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
void bf_pybloom_set(const BfFilter *filter, BfLayer *layer, const BfKey *key);

#endif
