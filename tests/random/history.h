/* What has happened so far, and what follows from it.
 *
 * Calls are stamped by one clock. A stamp proves that a call came before another only if memory
 * was ordered too: within one piece of code, or in a program with `ordered_clock`. The other
 * programs get weaker checks, but hide none of the library's missing orderings. */
#ifndef WEFT_RANDOM_HISTORY_H
#define WEFT_RANDOM_HISTORY_H

#include "platform.h"
#include "program.h"

#include "os/os.h"

struct record {
    /* Plain, so that the race detectors check who may read them. */
    const weft_error *error;              /* kept; of the latest attempt that failed */
    const weft_error *outcome;            /* kept; what the hook of a future's task was given */
    weft_instant submitted_at, failed_at; /* a task with a config */
    bool done;

    /* Tallies, which any thread may read at any time. */
    int began, ended;            /* stamps; 0 until then */
    int result;                  /* 0 until the end; then 1 for success */
    int hooks;                   /* a task */
    int dropped;                 /* the code that it was discarded with */
    int maybe_skipped;           /* a continuation that was canceled, perhaps before its submit */
    int gets, results_destroyed; /* a future's task */
    int rejected;                /* a submit: the code that backpressure refused it with */
    int attempts;                /* code */
    int failed;                  /* in the end */
    int reports, logs;           /* of its failure */
    int first_reporter;          /* the id of the first call to report it */
};

struct record *record_of(const struct op *op);

static inline int peek(int *tally) {
    return platform_tally(tally, 0);
}

void history_begin(const struct op *op);
void history_end(const struct op *op, int result);

bool has_begun(const struct op *op);
bool has_succeeded(const struct op *op);

/* Whether `a` surely returned before `b` began. */
bool precedes(const struct op *a, const struct op *b);

/* Whether the task `a` was accepted, and surely before the task `b`. */
bool is_submitted_before(const struct op *a, const struct op *b);

/* Something that calls of the kinds in `on` start for a set and those in `off` end. */
struct state {
    unsigned on, off;
};
#define KIND(name) (1U << OP_##name)
#define CANCELED ((struct state){KIND(CANCEL), KIND(RESTART)})
#define STOPPED ((struct state){KIND(CANCEL) | KIND(SHUTDOWN), KIND(RESTART)})
#define CLOSED ((struct state){KIND(CANCEL) | KIND(SHUTDOWN) | KIND(CLOSE), KIND(RESTART)})

/* Whether `set` itself may have been in that state at some time since `op` began, and whether it
 * must have been all that time. */
bool may_be(struct state state, int set, const struct op *op);
bool must_be(struct state state, int set, const struct op *op);

/* Whether a call of one of these kinds on `set` has begun; if there is a `since`, only one that
 * may have been in progress after that began. */
bool any_call(unsigned kinds, int set, const struct op *since);

#endif
