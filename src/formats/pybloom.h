/* What pybloom's formats need from the program, and tell it, beyond what format.h declares. */
#ifndef BF_FORMATS_PYBLOOM_H
#define BF_FORMATS_PYBLOOM_H

#include "core/filter.h"

#define BF_MAX_DIGEST_SIZE 64

typedef enum BfDigest
{
	BF_MD5,
	BF_SHA1,
	BF_SHA256,
	BF_SHA384,
	BF_SHA512,
	BF_DIGEST_COUNT
} BfDigest;

/*
 * pybloom hashes with MD5 and SHA. This folder links no library, so the program supplies them: the
 * extension passes in PostgreSQL's. Only one digest is computed at a time. A function that fails
 * must not return.
 */
typedef struct BfDigester
{
	void (*begin)(BfDigest digest);
	void (*update)(BfBytes bytes);
	void (*finish)(uint8_t *output, size_t size);
} BfDigester;

/* Must be set before a pybloom filter is probed or added to. */
extern const BfDigester *bf_digester;

/* Whether pybloom 3 and 4 hash differently in a layer that this filter has, or would grow. */
bool bf_pybloom_versions_differ(const BfFilter *filter);

#endif
