/* Refuses an add or a union that would take a filter far past the error rate that was asked for. */
#ifndef BF_PG_VALUE_OVERFULL_H
#define BF_PG_VALUE_OVERFULL_H

/* The setting bloomfilter.allow_overfull. */
extern bool bf_allow_overfull;

void bf_define_overfull_setting(void);

#endif
