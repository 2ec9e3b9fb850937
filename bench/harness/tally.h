/* Proof that tasks ran. Each thread adds to a cache line of its own, so that a tiny task costs no
 * contended write. */
#ifndef BENCH_TALLY_H
#define BENCH_TALLY_H

#include "contender.h"

void tally_add(uint64_t amount);
uint64_t tally_total(void);
uint64_t tally_own(void); /* what the calling thread has added */

/* Fails if the calling thread has run a task. */
void tally_require_bystander(void);

/* Waits, with the variant's own call if it has one, and checks that the total is `expected`. */
void tally_wait(const struct variant *variant, uint64_t expected);

/* The same, for a caller that must have run no task. */
void tally_await(const struct variant *variant, uint64_t expected);

/* Adds 1. */
extern const struct task tiny_task;

#endif
