/* A random program: a tree of operations, each of which runs at most once. It is made before any
 * thread starts, and never changes. */
#ifndef WEFT_RANDOM_PROGRAM_H
#define WEFT_RANDOM_PROGRAM_H

#include <stdio.h>
#include <weft/weft.h>

enum { MAX_OPS = 1024, MAX_SETS = 64, MAX_CALLERS = 4, MAX_WORKERS = 256, MAX_ITERATIONS = 300 };
enum { MAX_LEVELS = 5, MAX_ATTEMPTS = 4 };

/* Tokens are numbered from 1, and last as long as the program. */
enum { NO_TOKEN, MAX_TOKENS = 3 };

/* A set is a pool or a group. Each pool is followed by its shared groups, which any code may use.
 * After those come scoped groups, known only to their creator and their own tasks. */
enum { MAX_POOLS = 2, SETS_PER_POOL = 3, SHARED_SETS = MAX_POOLS * SETS_PER_POOL, NO_SET = -1 };

#define OP_KINDS(X)                                                                                \
    /* Code, whose children run in order. */                                                       \
    X(THREAD)                                                                                      \
    X(TASK)                                                                                        \
    X(BODY)                                                                                        \
    /* The children are tasks, or bodies. */                                                       \
    X(SUBMIT)                                                                                      \
    X(RUN)                                                                                         \
    X(FORK)                                                                                        \
    X(LOOP)                                                                                        \
    /* With a child, it is that task that destroys the set. */                                     \
    X(DESTROY)                                                                                     \
    X(RELEASE)                                                                                     \
    X(CREATE)                                                                                      \
    X(WAIT)                                                                                        \
    X(CLOSE)                                                                                       \
    X(SHUTDOWN)                                                                                    \
    X(CANCEL)                                                                                      \
    X(RESTART)                                                                                     \
    X(PAUSE)                                                                                       \
    X(RESUME)                                                                                      \
    X(RESIZE)                                                                                      \
    X(ASSIGN)                                                                                      \
    /* Cancels a token. */                                                                         \
    X(REVOKE)                                                                                      \
    /* A future is waited for, canceled and released. */                                           \
    X(GET)                                                                                         \
    X(ABORT)                                                                                       \
    X(FORGET)                                                                                      \
    X(SLEEP)                                                                                       \
    X(STATS)                                                                                       \
    /* Only in the main thread. */                                                                 \
    X(SPAWN)                                                                                       \
    X(JOIN)

#define OP_ENUMERATOR(name) OP_##name,
enum op_kind { OP_KINDS(OP_ENUMERATOR) };

enum { SUBMIT_PLAIN, SUBMIT_COPY, SUBMIT_BATCH, SUBMIT_WITH, SUBMIT_WITH_COPY, SUBMIT_FUTURE };
enum { FORK_BOTH, FORK_JOIN, FORK_UNFORK, FORK_FORMS };
enum { LOOP_FOR, LOOP_FOR_WITH, LOOP_REDUCE, LOOP_FORMS };
enum { RESIZE_TO, RESIZE_ADD, RESIZE_REMOVE, RESIZE_FORMS };
enum { TASK_PLAIN, TASK_DESTROYS, TASK_HOOK_DESTROYS };
enum { JOIN_EARLY, JOIN_LATE }; /* also a thread's form; late ones race with the pools' destroys */

/* Zero is none of each. */
struct submit_options {
    weft_priority priority;
    unsigned token;
    weft_duration timeout, delay, back_off;
    unsigned max_attempts;
    unsigned deserved_retries; /* after these, `should_retry` says no */
    bool run_on_failure;
};

struct op {
    int id; /* its index, and a task's argument */
    enum op_kind kind;
    unsigned form;
    int set;
    const struct op *parent, *child, *next;
    const struct op *future; /* the submit of the one that it uses, or that it continues */
    unsigned fails;          /* code: how many attempts fail. Only the first runs its children. */
    unsigned size;    /* bytes copied, iterations, workers; a body's iteration; a worker's number */
    unsigned least;   /* a resize's minimum; a loop's grain; the levels that a worker is assigned */
    unsigned threads; /* a loop's limit */
    weft_duration duration;     /* a wait's timeout; a sleep */
    struct submit_options with; /* a submit's; a revoke has only the token */
};

#define POLICY(name) (1U << WEFT_FULL_##name)
enum { POLICY_COUNT = WEFT_FULL_OVERDRAW + 1 };

struct set_options {
    size_t max_queued;
    weft_backpressure backpressure; /* without hooks */
    unsigned policies;              /* that it applies when full */
    bool asks;                      /* `on_full` which of those */
    bool measure;
    /* Only for a group. */
    bool fail_fast, blocking;
    bool inherits_bound; /* it has a limit, on a pool with no queue */
    unsigned max_running, token;
    weft_priority priority;
};

struct program {
    unsigned pool_count;
    weft_pool_config pools[MAX_POOLS];
    int pool_of[MAX_SETS];
    struct set_options sets[MAX_SETS];
    int set_count;
    struct {
        unsigned parent;
        weft_duration timeout;
    } tokens[1 + MAX_TOKENS];
    unsigned token_count;
    bool one_worker;
    bool ordered_clock; /* see history.h */
    int op_count;
    struct op ops[MAX_OPS]; /* the first is the main thread */
};

extern struct program program;

enum shape {
    SHAPE_NARROW,     /* pools of up to four workers */
    SHAPE_ONE_WORKER, /* and no stand-ins, so that the order of dispatch shows */
    SHAPE_WIDE        /* a pool of up to MAX_WORKERS, and enough work to start them */
};

/* `size` is about the most operations. Call it once in a process. */
void program_generate(uint64_t seed, unsigned size, enum shape shape);

/* Runs it and checks it. Returns only if every promise held. */
void program_run(void);

void program_print(FILE *out);
const char *op_name(const struct op *op);

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare `it` */
#define EACH_OP(it) for (const struct op *it = program.ops; (it) < ops_end(); (it)++)
#define EACH_CHILD(it, of) for (const struct op *it = (of)->child; (it); (it) = (it)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const struct op *ops_end(void) {
    return program.ops + program.op_count;
}

static inline bool is_pool(int set) {
    return program.pool_of[set] == set;
}

/* Whether work in `inner` is work in `outer`. */
static inline bool set_includes(int outer, int inner) {
    return inner != NO_SET && (inner == outer || program.pool_of[inner] == outer);
}

static inline const weft_pool_config *pool_config_of(int set) {
    return &program.pools[program.pool_of[set] / SETS_PER_POOL];
}

static inline bool has_config(const struct op *submit) {
    return submit->form >= SUBMIT_WITH;
}

static inline bool has_future(const struct op *task) {
    return task->parent->form == SUBMIT_FUTURE;
}

/* Its real submit comes at some later time, or never. */
static inline bool is_continuation(const struct op *task) {
    return task->parent->future;
}

/* Whether the task's set is to report its failure. */
static inline bool concerns_its_set(const struct op *task) {
    return !has_future(task) || !is_pool(task->set);
}

unsigned count_children(const struct op *op);

unsigned level_count(int set);
weft_priority level_of(const struct op *task);

/* The policies that a set's own bound may apply, and those that a submit to it may meet. */
unsigned own_policies(int set);
unsigned policies_of(int set);

/* Whether its tasks may run inside the submit. */
bool may_run_on_caller(const struct op *submit);

/* `op` if it is a task, else the one that it runs in; else NULL. */
const struct op *task_of(const struct op *op);

/* The innermost task, run or loop around `op`, looking no further than a task; else NULL. */
const struct op *scope_of(const struct op *op);

/* Whether `op` runs as part of the work of `set`. */
bool is_inside(const struct op *op, int set);

#endif
