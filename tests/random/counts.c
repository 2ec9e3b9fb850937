/* Checks the stats and metrics of a set that is at rest. */
#include "model.h"

/* The pool whose stats count the failure of `code`, if that is logged. */
static int pool_of_code(const struct op *code) {
    const struct op *scope = code->kind == OP_TASK ? code : scope_of(code);
    return scope ? program.pool_of[scope->set] : NO_SET;
}

struct counts {
    uint64_t accepted, attempts, finished, failed, discarded, retries, timed_out;
    uint64_t rejected, blocked_too_long;
    uint64_t continuations, maybe_discarded;
};

static struct counts count_tasks(int set, weft_priority level) {
    struct counts counts = {0};
    EACH_OP(task) {
        if (task->kind != OP_TASK || !set_includes(set, task->set) ||
            (level && level != level_of(task)))
            continue;
        struct record *record = record_of(task);
        int rejected = peek(&record_of(task->parent)->rejected);
        int dropped = peek(&record->dropped);
        uint64_t attempts = (uint64_t)peek(&record->attempts);
        bool finished = attempts > 0 && !dropped;
        counts.accepted += finished || dropped;
        counts.continuations += is_continuation(task);
        counts.maybe_discarded += (uint64_t)peek(&record->maybe_skipped);
        counts.attempts += attempts;
        counts.finished += finished;
        counts.failed += (uint64_t)peek(&record->failed);
        counts.discarded += dropped != 0;
        counts.retries += attempts - finished;
        counts.timed_out += dropped == WEFT_ETIMEDOUT;
        counts.rejected += rejected != 0;
        counts.blocked_too_long += rejected == WEFT_ETIMEDOUT;
    }
    return counts;
}

#define EXPECT_COUNT(rest, given, wanted, name)                                                    \
    EXPECT(rest, (given)->name == (wanted).name, "the count `" #name "` is exact")

static void audit_discarded(const struct op *rest, uint64_t given, const struct counts *wanted) {
    EXPECT(rest, given >= wanted->discarded && given - wanted->discarded <= wanted->maybe_discarded,
           "the count `discarded` is exact");
}

void audit_stats(const struct op *rest, const weft_pool_stats *stats) {
    int pool = rest->set;
    struct counts wanted = count_tasks(pool, 0);
    uint64_t logs = 0;
    EACH_OP(code) {
        if (pool_of_code(code) == pool)
            logs += (uint64_t)peek(&record_of(code)->logs);
    }
    EXPECT(rest, stats->queued == 0 && stats->running == 0 && stats->blocked_workers == 0,
           "at rest nothing is queued, running or blocked");
    EXPECT_COUNT(rest, stats, wanted, finished);
    EXPECT_COUNT(rest, stats, wanted, failed);
    audit_discarded(rest, stats->discarded, &wanted);
    EXPECT(rest, stats->uncollected == logs, "the count of logs is exact");
    EXPECT(rest, !stats->paused, "a resume ends a pause");
    EXPECT(rest, stats->closed ? may_be(CLOSED, pool, rest) : !must_be(CLOSED, pool, rest),
           "the stats say whether the pool is closed");
}

/* The most that can have been queued, if nothing overdraws or moves the limit; else UINT64_MAX. */
static uint64_t capacity_of(int set, const struct counts *counts) {
    const struct set_options *options = &program.sets[set];
    if (!options->max_queued || options->policies != POLICY(REFUSE) || counts->retries > 0 ||
        counts->continuations > 0 || any_call(KIND(RESIZE), program.pool_of[set], NULL))
        return UINT64_MAX;
    return (options->max_queued == WEFT_NO_QUEUE ? 0 : options->max_queued) +
           (options->max_running ? options->max_running : pool_config_of(set)->max_workers);
}

void audit_metrics(const struct op *rest, weft_priority level, const weft_metrics *metrics) {
    struct counts wanted = count_tasks(rest->set, level);
    EXPECT(rest, metrics->queued == 0 && metrics->delayed == 0 && metrics->running == 0,
           "at rest nothing is queued, delayed or running");
    EXPECT_COUNT(rest, metrics, wanted, finished);
    EXPECT_COUNT(rest, metrics, wanted, failed);
    audit_discarded(rest, metrics->discarded, &wanted);
    EXPECT_COUNT(rest, metrics, wanted, retries);
    EXPECT_COUNT(rest, metrics, wanted, timed_out);
    EXPECT_COUNT(rest, metrics, wanted, rejected);
    EXPECT_COUNT(rest, metrics, wanted, blocked_too_long);
    EXPECT(rest, level || metrics->peak_queued <= capacity_of(rest->set, &wanted),
           "a set that refuses never passes its capacity");
    if (program.sets[rest->set].measure)
        EXPECT(rest,
               metrics->run_time.count == wanted.attempts &&
                   metrics->queue_time.count == wanted.attempts &&
                   metrics->queue_length.count >= wanted.accepted,
               "a measured set has every task in its histograms");
}
