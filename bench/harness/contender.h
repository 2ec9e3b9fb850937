/* What a contender gives the harness. It leaves out the operations that its library lacks, and
 * then sits out the rows that need them. */
#ifndef BENCH_CONTENDER_H
#define BENCH_CONTENDER_H

#include "graph.h"
#include "work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs or submits `task`, `count` times. */
typedef void (*task_op)(struct task task, size_t count);
typedef uint64_t (*fib_op)(unsigned n);
typedef void (*loop_op)(const struct loop *loop);
typedef void (*open_op)(size_t count);
typedef uint64_t (*count_op)(size_t count);
typedef int (*map_op)(const struct map *map);
typedef void (*pipeline_op)(const struct pipeline *pipeline);
typedef int (*spawn_op)(const char *const argv[]);

/* One way to set a library up. A peer with tuning knobs has several, and its best one counts. */
struct variant {
    const char *name;
    const char *const *environment; /* name, value, ..., NULL; set before the library loads */
    void (*start)(void);
    open_op start_bounded; /* instead: a submit blocks while that many tasks are queued */
    void (*stop)(void);    /* finishes the work and ends the threads */
    /* Wraps a whole fork or loop measurement, for libraries that are faster from a worker. */
    void (*enter)(struct task measurement);

    /* These return without waiting. The caller must run no task. */
    task_op submit;
    bool one_submitter;     /* only the main thread may submit */
    task_op submit_inside;  /* from a task */
    task_op submit_with;    /* with a name, a context and a completion hook */
    task_op submit_levels;  /* at each of LEVELS priorities in turn */
    task_op submit_timed;   /* with a distant timeout */
    task_op submit_token;   /* with a token that could cancel it */
    task_op submit_bounded; /* after start_bounded */
    void (*submit_batch)(struct task task, size_t count, size_t batch);
    void (*submit_copy)(struct task task, size_t count, size_t bytes); /* SMALL_ or LARGE_COPY */
    void (*wait)(void); /* without it, the harness watches the tally */

    /* These wait as the library's users would. The caller must run no task. */
    task_op burst;
    task_op group;     /* through a group that may be reused */
    task_op new_group; /* through a group that is made and destroyed */

    /* One of the first three is called once, to make the lanes that the last one feeds. */
    open_op serial_lanes;
    open_op measured_lanes; /* serial, with counts and histograms */
    open_op wide_lanes;     /* each runs two tasks at a time */
    void (*feed_lanes)(struct feed feed);

    /* Each runs `count` tasks that call successor(), and returns what they come to. */
    count_op future;       /* submits one and gets its result, which is the next one's input */
    count_op promise;      /* the same, with a plain task that fulfils a promise */
    count_op chain;        /* each is a continuation of the one before */
    count_op inline_chain; /* the same, by recursion, so that it cannot be long */
    count_op all;          /* each starts from 0; the sum, once all are ready */
    count_op any;          /* each starts from 0; the first result */
    count_op completions;  /* each starts from 0; the sum, collected as they finish */

    /* Each makes `count` things, cancels and frees them, and returns how many were canceled. */
    count_op tokens;    /* a root and its children */
    count_op callbacks; /* on one token */
    count_op timers;

    /* Fork and join. The caller may take part. */
    task_op run; /* enters the library and leaves it, once for each task */
    task_op fan;
    fib_op fib, fib_join, fib_group, fib_future;
    uint64_t (*queens)(struct board board);
    uint64_t (*tree)(const struct tree *root);
    void (*sort)(struct span span);

    loop_op loop;
    loop_op nested_loop; /* may be called from its own body */
    loop_op grain_loop;
    double (*reduce)(const double *values, size_t count);

    /* The caller may take part. */
    map_op map;
    map_op unordered_map; /* its items may start in any order */
    map_op nested_map;    /* may be called from its own items */
    map_op progress_map;
    map_op failing_map; /* stops at an item's failure, and returns its code */
    pipeline_op pipeline;

    const struct graph_ops *graph;
    const struct graph_ops *shallow_graph; /* runs by recursion, so that no path can be long */
    const struct graph_ops *full_graph;    /* has FAILING and the queries */

    open_op start_blocking;  /* instead of `start`: that many blocking tasks may run at once */
    task_op blocking_burst;  /* after start_blocking; waits, and the caller must run no task */
    task_op submit_sleepers; /* all start, never end, and leave THREADS to the other tasks */
    task_op beside_sleepers; /* a burst that does not wait for them */
    spawn_op spawn;          /* runs a program, and returns its exit code */
};

/* Ends with an entry that has no name. */
extern const struct variant variants[];

#ifdef __cplusplus
}
#endif

#endif
