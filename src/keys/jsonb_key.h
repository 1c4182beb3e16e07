/*
 * Reads a jsonb value as a key.
 *
 * Its stored bytes will not do. They keep the scale of numbers, although 1.0 equals 1, and they
 * depend on the machine's byte order and the database's encoding.
 */
#ifndef BF_KEYS_JSONB_KEY_H
#define BF_KEYS_JSONB_KEY_H

#include "keys/key_reader.h"

bool bf_read_jsonb(BfKeyReader *reader, Datum value, BfBytes *key);

#endif
