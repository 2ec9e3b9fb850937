/* A row is a workload at one size. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "contender.h"
#include "shapes.h"

struct row;

/* A row and the variant that runs it. */
struct trial {
    const struct row *row;
    const struct variant *variant;
    /* The variant's operation for this row. The workload knows which type it has. */
    union {
        void (*any)(void);
        task_op tasks;
        fib_op fib;
        loop_op loop;
        open_op open;
        count_op count;
        map_op map;
        pipeline_op pipeline;
        spawn_op spawn;
        const struct graph_ops *graph;
    } op;
};

enum {
    ENTER = 1,        /* runs inside the variant's `enter` */
    ANY_THREAD = 2,   /* submits from other threads than the main one */
    OWN_LIFETIME = 4, /* starts and stops the library itself */
};

struct row {
    const char *name;
    void (*workload)(const struct trial *trial);
    size_t op, fallback; /* offsets in struct variant; the second serves if the first is NULL */
    size_t size, detail; /* the workload says what `detail` means */
    unsigned flags;
};

/* Ends with an entry that has no name. */
extern const struct row rows[];

/* False if the variant sits this row out. */
bool trial_init(struct trial *trial, const struct row *row, const struct variant *variant);

/* tasks.c */
void time_submit(const struct trial *trial);  /* detail: rounds of churn in each task */
void time_batch(const struct trial *trial);   /* detail: tasks in a batch */
void time_copy(const struct trial *trial);    /* detail: bytes in the argument */
void time_bounded(const struct trial *trial); /* detail: places in the queue */
void time_submit4(const struct trial *trial);
void time_inside(const struct trial *trial);
void time_burst(const struct trial *trial);
void time_shared(const struct trial *trial); /* a burst in which the caller may take part */

/* lanes.c; detail: the number of lanes */
void time_lanes(const struct trial *trial);
void time_busy_lanes(const struct trial *trial);
void time_wide_lanes(const struct trial *trial);

/* results.c */
void time_count(const struct trial *trial);
void time_futures(const struct trial *trial);
void time_race(const struct trial *trial);

/* costs.c */
void time_trickle(const struct trial *trial);
void weigh_queue(const struct trial *trial);
void weigh_lanes(const struct trial *trial);
void time_create(const struct trial *trial);

/* forks.c */
void time_fib(const struct trial *trial);
void time_queens(const struct trial *trial);
void time_tree(const struct trial *trial);
void time_sort(const struct trial *trial);

/* loops.c */
void time_axpy(const struct trial *trial);
void time_cheap(const struct trial *trial); /* detail: the grain */
void time_skewed(const struct trial *trial);
void time_front_heavy(const struct trial *trial);
void time_nested(const struct trial *trial); /* detail: items in the inner loop */
void time_reduce(const struct trial *trial);

/* maps.c; detail: rounds of churn in each item */
void time_map(const struct trial *trial);
void time_map_progress(const struct trial *trial);
void time_nested_map(const struct trial *trial);
void time_failing_map(const struct trial *trial);
void time_pipeline(const struct trial *trial);

/* graphs.c; detail: a SHAPE, with any of the graph options, SHUFFLED, and ROUNDS of churn */
enum { SHUFFLED = 1 << 15, SHAPE_UNIT = 2 * SHUFFLED, SHAPE_LIMIT = 8 };
#define SHAPE(shape) ((size_t)SHAPE_UNIT * (shape))
#define ROUNDS(rounds) (SHAPE(SHAPE_LIMIT) * (rounds))
void time_graph(const struct trial *trial);       /* building and running, for each node */
void time_graph_total(const struct trial *trial); /* the same, for the whole graph */
void time_graph_life(const struct trial *trial);  /* destruction too */
void time_graph_build(const struct trial *trial);
void time_graph_rerun(const struct trial *trial);
void time_graph_order(const struct trial *trial);
void time_graph_stats(const struct trial *trial); /* of a square wavefront */

/* blocking.c */
void time_sleeps(const struct trial *trial);
void time_blocking(const struct trial *trial);        /* detail: tasks that may run at once */
void time_beside_sleepers(const struct trial *trial); /* detail: the number of sleepers */
void time_spawn(const struct trial *trial);

#endif
