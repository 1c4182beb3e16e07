/*
 * A named filter's files. A filter may have terabytes of pages that nobody has written yet, so we
 * reserve their disk space without writing or logging them.
 */
#ifndef BF_NAMED_LAYERS_FILES_H
#define BF_NAMED_LAYERS_FILES_H

#include "compat.h"
#include "named/layers/header_format.h"

/* A transactional filter keeps its pending keys in this fork, which has at least this many pages.
 */
#define BF_PENDING_FORK VISIBILITYMAP_FORKNUM
#define BF_PENDING_ROOTS 16

/* How many pages the tablespace (0 for the database's) can spare. UINT64_MAX if that is unknown. */
uint64 bf_spare_pages(Oid tablespace);

/* Raises unless it can spare that many. */
void bf_check_free_space(Oid tablespace, const char *name, uint64 pages);

/* Raises unless its tablespace can spare what the relation lacks of `end` pages. */
void bf_check_room_for_pages(Relation relation, BlockNumber end);

/*
 * Makes the relation at least `end` pages long, and reserves disk for the new pages. They read as
 * zeros, and nothing is logged. Nobody else may be extending the relation.
 */
void bf_file_extend(Relation relation, BlockNumber end);

/*
 * The same for all of a layout's pages, with one record that has standbys follow. Disk is also
 * reserved for the pages from `first_unused` on, which a failed attempt may have left without any.
 * None of those may hold a key.
 */
void bf_file_allocate(Relation relation, const BfHeader *header, BlockNumber first_unused);

/*
 * Writes a header that holds only the parameters to a fork that no buffer holds: the init fork,
 * which replaces an unlogged filter after a crash, or the main fork of a truncated one.
 */
void bf_file_write_lost_header(SMgrRelation storage, ForkNumber fork, const BfHeader *header,
							   bool logged);

/* Makes an empty fork, on standbys too if the relation is there or if this is its init fork. */
void bf_file_create_fork(SMgrRelation storage, ForkNumber fork, char persistence);

/* Makes the fork of pending keys, unless it is there already. */
void bf_file_create_pending(Relation relation);

#endif
