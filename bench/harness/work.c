#include "work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sort_leaf(struct span span) {
    for (size_t i = 1; i < span.count; i++) {
        uint32_t key = span.keys[i];
        size_t at = i;
        for (; at > 0 && span.keys[at - 1] > key; at--)
            span.keys[at] = span.keys[at - 1];
        span.keys[at] = key;
    }
}

void sort_merge(struct span span) {
    size_t half = span.count / 2;
    memcpy(span.scratch, span.keys, half * sizeof *span.keys);
    for (size_t front = 0, back = half, out = 0; front < half; out++) {
        bool from_back = back < span.count && span.keys[back] < span.scratch[front];
        span.keys[out] = from_back ? span.keys[back++] : span.scratch[front++];
    }
}

double sum_range(const double *values, size_t begin, size_t end) {
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += values[i];
    return sum;
}

uint64_t churn(uint64_t seed, uint64_t rounds) {
    for (uint64_t i = 0; i < rounds; i++)
        seed = (seed ^ (seed >> 29)) * 0x9e3779b97f4a7c15U;
    return seed;
}

void fail(const char *what) {
    (void)fprintf(stderr, "failed: %s\n", what);
    _Exit(EXIT_FAILURE);
}
