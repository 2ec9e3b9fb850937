#include "options.h"

#include "dice.h"

static bool in_use[FEATURES];

void choose_features(enum shape shape) {
    bool is_plain = one_in(4);
    for (int feature = 0; feature < FEATURES; feature++)
        in_use[feature] = !is_plain && one_in(2);
    if (shape == SHAPE_WIDE) /* or its crowd would run one by one */
        in_use[LIMITS] = in_use[BOUNDS] = false;
}

bool uses(enum feature feature) {
    return in_use[feature];
}

static bool sometimes(enum feature feature, unsigned count) {
    return uses(feature) && one_in(count);
}

/* Long enough, now and then, for tasks to start first. */
static weft_duration some_timeout(void) {
    return short_time() << below(4);
}

void choose_tokens(void) {
    program.token_count = uses(TOKENS) ? MAX_TOKENS : 0;
    for (unsigned token = 1; token <= program.token_count; token++) {
        program.tokens[token].parent = below(token);
        program.tokens[token].timeout = sometimes(TIMING, 4) ? some_timeout() : 0;
    }
}

static unsigned some_token(unsigned count) {
    return sometimes(TOKENS, count) ? 1 + below(MAX_TOKENS) : NO_TOKEN;
}

static weft_priority some_level(int set) {
    return uses(LEVELS) ? below(level_count(set) + 1) : 0;
}

/* ---- Sets ---- */

static void choose_policies(struct set_options *options) {
    weft_backpressure *pressure = &options->backpressure;
    if (one_in(4)) {
        options->asks = true;
        options->policies = 1 + below((1U << POLICY_COUNT) - 1);
    } else {
        pressure->when_full = (weft_full_policy)below(POLICY_COUNT);
        options->policies = 1U << pressure->when_full;
    }
    pressure->timeout = one_in(3) ? short_time() : 0;
}

static void choose_bound(struct set_options *options) {
    weft_backpressure *pressure = &options->backpressure;
    if (sometimes(BOUNDS, 2))
        options->max_queued = one_in(4) ? WEFT_NO_QUEUE : 1 + below(4);
    /* A worker that waits for the rate gets a stand-in. */
    if (sometimes(BOUNDS, 8) && !program.one_worker) {
        pressure->rate = 1e9 / (double)short_time();
        pressure->burst = below(5);
    }
    if (options->max_queued || pressure->rate > 0)
        choose_policies(options);
    if (sometimes(BOUNDS, 3)) {
        pressure->high_watermark = 1 + below(4);
        pressure->low_watermark = below((unsigned)pressure->high_watermark);
    }
}

void choose_pool_options(int pool) {
    static const char *const names[MAX_LEVELS] = {"a", "b", "c", "d", "e"};
    weft_pool_config *config = &program.pools[pool / SETS_PER_POOL];
    if (sometimes(LEVELS, 3)) {
        config->priorities = names;
        config->priority_count = 1 + below(MAX_LEVELS);
    }
    config->default_priority = some_level(pool);
    config->aging = sometimes(LEVELS, 4) ? short_time() : 0;
    program.sets[pool].measure = sometimes(MEASURES, 2);
    choose_bound(&program.sets[pool]);
}

void choose_group_options(int group) {
    struct set_options *options = &program.sets[group];
    if (uses(LIMITS) && !one_in(3))
        options->max_running = one_in(3) ? 2 + below(2) : 1;
    /* Blocking work runs beside the one worker, whose order the model checks. */
    options->blocking = options->max_running && !program.one_worker && one_in(3);
    options->fail_fast = sometimes(FAIL_FAST, 3);
    options->measure = sometimes(MEASURES, 2);
    options->token = some_token(3);
    options->priority = some_level(group);
    choose_bound(options);
    /* Its pool's promise to queue nothing holds behind the group's limit too. */
    const struct set_options *of_pool = &program.sets[program.pool_of[group]];
    options->inherits_bound =
        options->max_running && !options->max_queued && of_pool->max_queued == WEFT_NO_QUEUE;
}

/* ---- Submits ---- */

void choose_submit_options(struct op *submit) {
    struct submit_options *options = &submit->with;
    if (is_pool(submit->set) && submit->form != SUBMIT_COPY)
        options->priority = some_level(submit->set);
    if (!has_config(submit))
        return;
    /* A token could end a continuation on the timer thread, where no wait on a set sees it. */
    options->token = submit->future ? NO_TOKEN : some_token(2);
    options->run_on_failure = submit->future && one_in(2);
    options->timeout = sometimes(TIMING, 3) ? some_timeout() : 0;
    options->delay = sometimes(TIMING, 3) ? short_time() : 0;
    if (uses(RETRIES) && !one_in(4)) {
        options->max_attempts = 2 + below(MAX_ATTEMPTS - 1);
        options->back_off = short_time();
        options->deserved_retries = one_in(3) ? below(MAX_ATTEMPTS - 1) : MAX_ATTEMPTS;
    }
}
