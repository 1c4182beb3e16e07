/* Whole-filter operations that bf.merge and restores share. */
#ifndef BF_CONTENTS_H
#define BF_CONTENTS_H

#include "named/header.h"

/* Under the exclusive layout lock: estimates a non-scaling filter's keys after a union. */
void bf_named_recount(BfNamed *named);

/*
 * After reading the pages of the layers in named->layout, while adds went on: raises its tally to
 * cover whatever those pages held.
 */
void bf_named_catch_up_tally(BfNamed *named);

#endif
