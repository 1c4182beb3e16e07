/*
 * A named filter as table rows, which is how pg_dump and ALTER TABLE move it. There is a row for
 * each page that has a bit set. The header's row comes last, with a digest of all the others, so
 * that a restore can tell that none is missing. This module needs no server.
 */
#ifndef BF_NAMED_TABLE_ROW_FORMAT_H
#define BF_NAMED_TABLE_ROW_FORMAT_H

#include "named/layers/header_format.h"

/* What follows the header in its row: the digest, and a checksum of the row. */
#define BF_ROW_TRAILER_SIZE 16

/* Pending keys are in rows with this number, which no page has. */
#define BF_PENDING_PAGE BF_MAX_PAGES
/* Each is the two halves of its hash, and its period. */
#define BF_PENDING_KEY_SIZE 24

#define BF_REPLACING_HINT                                                                          \
	"To add keys, use bf.load. To discard this filter's keys and take the other's, TRUNCATE it "   \
	"first."

typedef struct BfRow
{
	int64_t page;
	uint64_t fingerprint;
	BfBytes data;
} BfRow;

/*
 * A filter's digest is the sum of these, modulo 2^64, over its pages that have a bit set, and over
 * each of its pending keys by itself.
 */
uint64_t bf_page_digest(uint32_t page, BfBytes block);

/* Writes a pending key, and returns its part of the digest. */
uint64_t bf_pending_key_encode(BfHash hash, int64_t period, uint8_t *data);

/* Given a header without a placement, writes bf_header_length() + BF_ROW_TRAILER_SIZE bytes. */
void bf_header_row_encode(const BfHeader *header, uint64_t digest, uint8_t *data);

/* header->filter.layers needs room for row->data.size / BF_LAYER_RECORD_SIZE layers. */
bool bf_header_row_decode(const BfRow *row, BfHeader *header, uint64_t *digest, BfError *error);

/* Checks what can be checked of a row without knowing its filter. */
bool bf_row_check(const BfRow *row, BfError *error);

/* Checks that the row may go into a filter whose header is `target`. */
bool bf_row_check_target(const BfRow *row, const BfHeader *target, BfError *error);

/* Checks that the filter has a block of `size` bytes on that page. */
bool bf_check_block(const BfHeader *header, uint32_t page, size_t size, BfError *error);

#endif
