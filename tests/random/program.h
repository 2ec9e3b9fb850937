/* A random program: a tree of operations, each of which runs at most once. It is made before any
 * thread starts, and never changes. */
#ifndef WEFT_RANDOM_PROGRAM_H
#define WEFT_RANDOM_PROGRAM_H

#include <stdio.h>
#include <weft/weft.h>

enum { MAX_OPS = 1024, MAX_SETS = 64, MAX_CALLERS = 4, MAX_WORKERS = 256, MAX_ITERATIONS = 300 };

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
    X(CREATE)                                                                                      \
    X(WAIT)                                                                                        \
    X(CLOSE)                                                                                       \
    X(SHUTDOWN)                                                                                    \
    X(CANCEL)                                                                                      \
    X(RESTART)                                                                                     \
    X(PAUSE)                                                                                       \
    X(RESUME)                                                                                      \
    X(RESIZE)                                                                                      \
    X(SLEEP)                                                                                       \
    /* Only in the main thread. */                                                                 \
    X(SPAWN)                                                                                       \
    X(JOIN)                                                                                        \
    X(STATS)

#define OP_ENUMERATOR(name) OP_##name,
enum op_kind { OP_KINDS(OP_ENUMERATOR) };

enum { SUBMIT_PLAIN, SUBMIT_COPY, SUBMIT_WITH, SUBMIT_WITH_COPY, SUBMIT_BATCH, SUBMIT_FORMS };
enum { FORK_BOTH, FORK_JOIN, FORK_UNFORK, FORK_FORMS };
enum { LOOP_FOR, LOOP_FOR_WITH, LOOP_REDUCE, LOOP_FORMS };
enum { RESIZE_TO, RESIZE_ADD, RESIZE_REMOVE, RESIZE_FORMS };
enum { TASK_PLAIN, TASK_DESTROYS, TASK_HOOK_DESTROYS };
enum { JOIN_EARLY, JOIN_LATE }; /* also a thread's form; late ones race with the pools' destroys */

struct op {
    int id; /* its index, and a task's argument */
    enum op_kind kind;
    unsigned form;
    int set;
    const struct op *parent, *child, *next;
    bool fails;             /* code */
    unsigned size;          /* bytes copied, iterations, workers; a body's iteration */
    unsigned least;         /* a resize's minimum; a loop's grain */
    unsigned threads;       /* a loop's limit */
    weft_duration duration; /* a wait's timeout; a sleep */
};

struct program {
    unsigned pool_count;
    weft_pool_config pools[MAX_POOLS];
    int pool_of[MAX_SETS];
    int set_count;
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

/* `op` if it is a task, else the one that it runs in; else NULL. */
const struct op *task_of(const struct op *op);

/* The innermost task, run or loop around `op`, looking no further than a task; else NULL. */
const struct op *scope_of(const struct op *op);

/* Whether `op` runs as part of the work of `set`. */
bool is_inside(const struct op *op, int set);

#endif
