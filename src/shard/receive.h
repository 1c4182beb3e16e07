/* Reads and checks the arguments that a coordinator sends to a shard. */
#ifndef BF_SHARD_RECEIVE_H
#define BF_SHARD_RECEIVE_H

#include "core/family.h"
#include "core/murmur3.h"

/* Every release begins its error with these words, so a coordinator can recognize it. */
#define BF_UNKNOWN_FAMILY "unknown key family"

/* A request has only the family's number. The shape of a row is part of the filter's name. */
BfFamily bf_receive_family(const text *filter, int number);

/* Returns the hashes of a share, in the current memory context. */
BfHash *bf_receive_hashes(const bytea *sent, int *count);

#endif
