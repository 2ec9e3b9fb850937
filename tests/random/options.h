/* The generator's choice of options for pools, groups, tokens and submits. */
#ifndef WEFT_RANDOM_OPTIONS_H
#define WEFT_RANDOM_OPTIONS_H

#include "program.h"

enum feature {
    LEVELS,
    LIMITS,
    FAIL_FAST,
    TOKENS,
    BOUNDS,
    TIMING,
    RETRIES,
    MEASURES,
    FUTURES,
    FEATURES
};

/* Each program leaves some out, so that the others meet more often, and a few leave out all. */
void choose_features(enum shape shape);
bool uses(enum feature feature);

void choose_tokens(void);
void choose_pool_options(int pool);
void choose_group_options(int group);

/* For a submit whose form and antecedent are set. */
void choose_submit_options(struct op *submit);

#endif
