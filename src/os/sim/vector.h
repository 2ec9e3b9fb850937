/* Vector clocks. A thread's own entry is its epoch, which moves on after each release. */
#ifndef WEFT_SIM_VECTOR_H
#define WEFT_SIM_VECTOR_H

#include <stdint.h>

/* Starts as zero. Its memory lasts until the schedule ends. */
typedef struct sim_vector {
    uint32_t *at;
    uint32_t length, room;
} sim_vector;

/* Two entries come before the threads': how many heavy fences there had been at the latest heavy
 * fence, and at the latest light fence, that happens before this point. */
enum { SIM_AT_HEAVY, SIM_AT_LIGHT, SIM_FIRST_SLOT };

static inline uint32_t sim_vector_get(const sim_vector *vector, unsigned slot) {
    return slot < vector->length ? vector->at[slot] : 0;
}

void sim_vector_set(sim_vector *vector, unsigned slot, uint32_t value);
void sim_vector_join(sim_vector *into, const sim_vector *from);

#endif
