/*
 * A named filter's files. A filter may have terabytes of pages that nobody has written yet, so we
 * reserve their disk space without writing or logging them.
 */
#ifndef BF_NAMED_LAYERS_FILES_H
#define BF_NAMED_LAYERS_FILES_H

#include "compat.h"
#include "named/layers/header_format.h"

/* Up to this many pages are written as zeros, which costs less than reserving them. */
#define BF_SMALL_EXTENSION 8

/* How many pages the tablespace (0 for the database's) can spare. It is huge if that is unknown. */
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

/* Makes these pages exist and be empty, on standbys too. None of them may be in use. */
void bf_file_allocate(Relation relation, BfExtent pages);

/* Takes the relation's exclusive lock if it is free within a moment. Nobody queues behind us. */
bool bf_try_lock_to_truncate(Relation relation);

/*
 * Writes a header that holds only the parameters to a fork that no buffer holds: the init fork,
 * which replaces an unlogged filter after a crash, or the main fork of a truncated one.
 */
void bf_file_write_lost_header(SMgrRelation storage, ForkNumber fork, const BfHeader *header,
							   bool logged);

/* Makes an empty fork, on standbys too if the relation is there or if this is its init fork. */
void bf_file_create_fork(SMgrRelation storage, ForkNumber fork, char persistence);

/* Gives an unlogged table, but no index, the header that it is to start from after a crash. */
void bf_file_save_parameters(Relation relation, const BfHeader *header);

#endif
