#include "dice.h"

static uint64_t state;

void dice_seed(uint64_t seed) {
    state = seed * 0x9e3779b97f4a7c15U;
}

unsigned below(unsigned bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (state ^ state >> 29) * 0xff51afd7ed558ccdU;
    return (unsigned)(mixed >> 32) % bound;
}
