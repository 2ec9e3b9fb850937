#include "rows.h"

#include <string.h>

#define OP_OR(op, fallback) offsetof(struct variant, op), offsetof(struct variant, fallback)
#define OP(op) OP_OR(op, op)

const struct row rows[] = {
    {"submit1", time_submit, OP(submit), 200000, 0, 0},
    {"submit4", time_submit4, OP(submit), 200000, 0, ANY_THREAD},
    {"roundtrip", time_burst, OP(burst), 1, 0, 0},
    {"fib", time_fib, OP(fib), 32, 0, ENTER},
    {"fib-join", time_fib, OP_OR(fib_join, fib), 32, 0, ENTER},
    {"queens", time_queens, OP(queens), QUEENS, 0, ENTER},
    {"small-loop", time_axpy, OP(loop), 4096, 0, ENTER},
    {"skewed-loop", time_skewed, OP(loop), 20000, 0, ENTER},
    {"trickle", time_trickle, OP(submit), 200, 0, 0},
    {"memory", weigh_queue, OP(submit), 1000000, 0, 0},
    {"create", time_create, OP(stop), 1, 0, OWN_LIFETIME},
    {"lanes", time_lanes, OP(serial_lanes), 200000, 64, 0},
    {"group-200k", time_burst, OP(group), 200000, 0, 0},
    {"priorities", time_submit, OP(submit_levels), 200000, 0, 0},
    {"future", time_futures, OP(future), 1, 0, 0},
    {"chain", time_futures, OP_OR(inline_chain, chain), 1000, 0, 0},

    {"submit-1k", time_submit, OP(submit), 1000, 0, 0},
    {"submit-2m", time_submit, OP(submit), MAX_QUEUED, 0, 0},
    {"batch-16", time_batch, OP_OR(submit_batch, submit), 1024, 16, 0},
    {"batch-1k", time_batch, OP_OR(submit_batch, submit), 204800, MAX_BATCH, 0},
    {"copy16-1k", time_copy, OP(submit_copy), 1000, SMALL_COPY, 0},
    {"copy16-200k", time_copy, OP(submit_copy), 200000, SMALL_COPY, 0},
    {"copy128-1k", time_copy, OP(submit_copy), 1000, LARGE_COPY, 0},
    {"copy128-200k", time_copy, OP(submit_copy), 200000, LARGE_COPY, 0},
    {"options-1k", time_submit, OP_OR(submit_with, submit), 1000, 0, 0},
    {"options-200k", time_submit, OP_OR(submit_with, submit), 200000, 0, 0},
    {"inside-1k", time_inside, OP_OR(submit_inside, submit), 1000, 0, ANY_THREAD},
    {"inside-200k", time_inside, OP_OR(submit_inside, submit), 200000, 0, ANY_THREAD},
    {"task-1us", time_submit, OP(submit), 20000, 750, 0},
    {"task-100us", time_submit, OP(submit), 400, 75000, 0},
    {"burst-10", time_burst, OP(burst), 10, 0, 0},
    {"burst-100", time_burst, OP(burst), 100, 0, 0},

    {"group-roundtrip", time_burst, OP(group), 1, 0, 0},
    {"group-1k", time_burst, OP(group), 1000, 0, 0},
    {"group-create-0", time_burst, OP(new_group), 0, 0, 0},
    {"group-create-1", time_burst, OP(new_group), 1, 0, 0},
    {"group-fib-12", time_fib, OP(fib_group), 12, 0, ENTER},
    {"group-fib-26", time_fib, OP(fib_group), 26, 0, ENTER},

    {"lanes-1", time_lanes, OP(serial_lanes), 100000, 1, 0},
    {"lanes-4", time_lanes, OP(serial_lanes), 100000, 4, 0},
    {"lanes-10k", time_lanes, OP(serial_lanes), 100000, 10000, 0},
    {"lanes-short", time_lanes, OP(serial_lanes), 256, 64, 0},
    {"lanes-2us", time_busy_lanes, OP(serial_lanes), 12800, 64, 0},
    {"limit2-1k", time_wide_lanes, OP(wide_lanes), 1000, 1, 0},
    {"limit2-100k", time_wide_lanes, OP(wide_lanes), 100000, 1, 0},
    {"measured-1", time_lanes, OP(measured_lanes), 1000, 1, 0},
    {"measured-64", time_lanes, OP(measured_lanes), 100000, 64, 0},
    {"idle-groups", weigh_lanes, OP(serial_lanes), 1000000, 0, 0},
    {"idle-measured", weigh_lanes, OP(measured_lanes), 10000, 0, 0},

    {"priorities-1k", time_submit, OP(submit_levels), 1000, 0, 0},
    {"bounded-16", time_bounded, OP(submit_bounded), 10000, 16, OWN_LIFETIME},
    {"bounded-1k", time_bounded, OP(submit_bounded), 100000, 1024, OWN_LIFETIME},
    {"timeout-1k", time_submit, OP(submit_timed), 1000, 0, 0},
    {"timeout-100k", time_submit, OP(submit_timed), 100000, 0, 0},
    {"with-token-1k", time_submit, OP(submit_token), 1000, 0, 0},
    {"with-token-100k", time_submit, OP(submit_token), 100000, 0, 0},
    {"tokens-1", time_count, OP(tokens), 1, 0, 0},
    {"tokens-100k", time_count, OP(tokens), MAX_HANDLES, 0, 0},
    {"callbacks-1", time_count, OP(callbacks), 1, 0, 0},
    {"callbacks-100k", time_count, OP(callbacks), MAX_HANDLES, 0, 0},
    {"timers-1", time_count, OP(timers), 1, 0, 0},
    {"timers-100k", time_count, OP(timers), MAX_HANDLES, 0, 0},

    {"promise", time_futures, OP(promise), 1, 0, 0},
    {"chain-10", time_futures, OP_OR(inline_chain, chain), 10, 0, 0},
    {"chain-100k", time_futures, OP(chain), 100000, 0, 0},
    {"all-10", time_futures, OP(all), 10, 0, 0},
    {"all-100k", time_futures, OP(all), MAX_HANDLES, 0, 0},
    {"any-10", time_race, OP(any), 10, 0, 0},
    {"any-100k", time_race, OP(any), MAX_HANDLES, 0, 0},
    {"completions-1", time_futures, OP(completions), 1, 0, 0},
    {"completions-100k", time_futures, OP(completions), 100000, 0, 0},
    {"future-fib-12", time_fib, OP(fib_future), 12, 0, 0},
    {"future-fib-24", time_fib, OP(fib_future), 24, 0, 0},

    {"run-empty", time_shared, OP(run), 1, 0, 0},
    {"fib-12", time_fib, OP(fib), 12, 0, ENTER},
    {"sort-2k", time_sort, OP(sort), 2000, 0, ENTER},
    {"sort-1m", time_sort, OP(sort), 1000000, 0, ENTER},
    {"tree-1k", time_tree, OP(tree), 1000, 0, ENTER},
    {"tree-1m", time_tree, OP(tree), 1000000, 0, ENTER},
    {"fan-100", time_shared, OP(fan), 100, 0, ENTER},
    {"fan-10k", time_shared, OP(fan), MAX_FAN, 0, ENTER},

    {"loop-1", time_cheap, OP(loop), 1, 0, ENTER},
    {"loop-100", time_cheap, OP(loop), 100, 0, ENTER},
    {"loop-100k", time_cheap, OP(loop), 100000, 0, ENTER},
    {"loop-20m", time_cheap, OP(loop), 20000000, 0, ENTER},
    {"nested-small", time_nested, OP(nested_loop), 16, 256, ENTER},
    {"nested-large", time_nested, OP(nested_loop), 200, 20000, ENTER},
    {"front-heavy-1k", time_front_heavy, OP(loop), 1000, 0, ENTER},
    {"front-heavy-100k", time_front_heavy, OP(loop), 100000, 0, ENTER},
    {"grain-4k", time_cheap, OP(grain_loop), 4096, 64, ENTER},
    {"grain-2m", time_cheap, OP(grain_loop), 2000000, 256, ENTER},
    {"reduce-1k", time_reduce, OP(reduce), 1000, 0, ENTER},
    {"reduce-100k", time_reduce, OP(reduce), 100000, 0, ENTER},
    {"reduce-10m", time_reduce, OP(reduce), 10000000, 0, ENTER},
    {0},
};

bool trial_init(struct trial *trial, const struct row *row, const struct variant *variant) {
    *trial = (struct trial){.row = row, .variant = variant};
    memcpy(&trial->op, (const char *)variant + row->op, sizeof trial->op);
    if (!trial->op.any)
        memcpy(&trial->op, (const char *)variant + row->fallback, sizeof trial->op);
    return trial->op.any && !((row->flags & ANY_THREAD) && variant->one_submitter);
}
