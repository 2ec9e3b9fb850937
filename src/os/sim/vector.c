#include "state.h"

#include <string.h>

static void reserve(sim_vector *vector, uint32_t length) {
    if (length <= vector->room)
        return;
    uint32_t room = 8;
    while (room < length)
        room *= 2;
    uint32_t *at = sim_scratch(room * sizeof *at);
    if (vector->length)
        memcpy(at, vector->at, vector->length * sizeof *at);
    vector->at = at;
    vector->room = room;
}

void sim_vector_set(sim_vector *vector, unsigned slot, uint32_t value) {
    reserve(vector, slot + 1);
    while (vector->length <= slot)
        vector->at[vector->length++] = 0;
    vector->at[slot] = value;
}

void sim_vector_join(sim_vector *into, const sim_vector *from) {
    uint32_t length = from->length;
    uint32_t common = into->length < length ? into->length : length;
    reserve(into, length);
    uint32_t *mine = into->at;
    const uint32_t *theirs = from->at;
    for (uint32_t i = 0; i < common; i++)
        mine[i] = mine[i] > theirs[i] ? mine[i] : theirs[i];
    for (uint32_t i = common; i < length; i++)
        mine[i] = theirs[i];
    if (into->length < length)
        into->length = length;
}
