/* One run of a graph: a fan-out whose items are the nodes that are ready. See dag.md. */
#ifndef WEFT_FLOW_DAG_RUN_H
#define WEFT_FLOW_DAG_RUN_H

#include "base/heap.h"
#include "flow/dag.h"
#include "flow/fanout.h"
#include "sched/frame.h"

/* Ready nodes, linked through their `waiting`. It fills two registers exactly; with a narrower
 * count, GCC passes it by way of the stack. */
struct weft_dag_list {
    weft_node first, last;
    size_t count;
};

struct weft_dag_queue {
    WEFT_OWN_LINE struct weft_lock lock;
    weft_node first, last;
    weft_atomic_u32 count;               /* written under the lock */
    weft_atomic_u32 owners;              /* usually one runner, or none */
    WEFT_OWN_LINE weft_atomic_u64 moves; /* nodes that they have ended, roughly */
};

/* The runners of one mode. */
struct weft_dag_crew {
    struct weft_fanout fanout;
    struct weft_dag_run *run;
    /* Only if the run is ranked. */
    struct weft_heap ready;
    weft_atomic_u32 has_node; /* one that the limit allows; written under the run's lock */
    unsigned running, most_running;
};

enum { WEFT_CPU_CREW, WEFT_BLOCKING_CREW, WEFT_CREWS };

struct weft_dag_run {                       /* NOLINT(clang-analyzer-optin.performance.Padding) */
    struct weft_dag_crew crews[WEFT_CREWS]; /* the first has the gate, the token and the failures */
    unsigned crew_count;
    unsigned cpu_threads; /* the pool's max_workers, as the run began */
    weft_dag *dag;
    weft_pool *pool;
    weft_dag_run_config config;
    uint64_t number;   /* among the graph's runs */
    bool *is_selected; /* NULL if all are */
    uint32_t selected;
    struct weft_dag_list roots;
    weft_node failed_node;
    const struct weft_dag_place *place; /* of the run itself */

    struct weft_dag_queue *queues;
    unsigned queue_count;

    /* A *ranked* run keeps its ready nodes in its crews' heaps instead, under this lock. */
    struct weft_heap_node *heap_nodes;
    WEFT_OWN_LINE struct weft_lock lock;

    weft_atomic_u32 ended; /* nodes, counted as each runner stops working */
};

static inline struct weft_fanout *weft_dag_main_fanout(struct weft_dag_run *run) {
    return &run->crews[WEFT_CPU_CREW].fanout;
}

static inline bool weft_dag_is_halted(struct weft_dag_run *run) {
    return !weft_fanout_passes(weft_dag_main_fanout(run), WEFT_FANOUT_HALTED);
}

static inline struct weft_dag_crew *weft_dag_crew_of(struct weft_fanout *fanout) {
    return WEFT_CONTAINER(fanout, struct weft_dag_crew, fanout);
}

static inline struct weft_dag_crew *weft_dag_crew_for(struct weft_dag_run *run, weft_node node) {
    return &run->crews[run->crew_count > 1 && weft_dag_options_of(run->dag, node)->blocking];
}

static inline weft_node weft_dag_next(const weft_dag *dag, weft_node node) {
    return weft_load(&dag->nodes[node].waiting, RELAXED);
}

static inline void weft_dag_prepend(weft_dag *dag, struct weft_dag_list *list, weft_node node) {
    if (list->count++ == 0)
        list->last = node;
    else
        weft_store(&dag->nodes[node].waiting, list->first, RELAXED);
    list->first = node;
}

static inline weft_node weft_dag_pop(const weft_dag *dag, struct weft_dag_list *list) {
    weft_node node = list->first;
    if (--list->count > 0)
        list->first = weft_dag_next(dag, node);
    return node;
}

/* A runner's own state. */
struct weft_dag_hand {
    struct weft_dag_crew *crew;
    struct weft_dag_run *run;
    struct weft_dag_queue *queue;
    weft_node next; /* one that it has taken and not begun, or WEFT_NO_NODE */
    uint32_t ended;
    struct weft_dag_place place;
    struct weft_frame frame;
};

/* ---- dag_ready.c: where ready nodes wait ---- */

/* Fails as a public call does. */
int weft_dag_ready_init(struct weft_dag_run *run);
void weft_dag_ready_destroy(struct weft_dag_run *run);

/* As a fan-out's plan needs them. */
bool weft_dag_has_ready(struct weft_fanout *fanout);
uint64_t weft_dag_moves(struct weft_fanout *fanout);

/* From outside any runner. A call of the crews must follow. */
void weft_dag_post(struct weft_dag_run *run, struct weft_dag_list nodes);
void weft_dag_call_crews(struct weft_dag_run *run);

/* Around a runner's work. The second puts back what it has in hand. */
void weft_dag_hand_open(struct weft_dag_hand *hand);
void weft_dag_hand_close(struct weft_dag_hand *hand);

/* Sets `hand->next`. False if there is no node for it. */
bool weft_dag_take(struct weft_dag_hand *hand);

/* After a node has ended or been put off: offers those that are now ready, and may keep one. */
void weft_dag_pass_on(struct weft_dag_hand *hand, struct weft_dag_list nodes);

/* ---- dag_work.c: running nodes ---- */

/* As a fan-out's plan needs it. */
bool weft_dag_work(struct weft_fanout *fanout);

void weft_dag_close_crews(struct weft_dag_run *run);

void weft_dag_tell(const weft_dag *dag, weft_node node, weft_node_state from, weft_node_state to);

static inline void weft_dag_move(const weft_dag *dag, weft_node node, weft_node_state from,
                                 weft_node_state to) {
    weft_store(&dag->nodes[node].state, to,
               RELEASE); /* a query that sees an end sees the outcome */
    if (WEFT_UNLIKELY(dag->config.on_state))
        weft_dag_tell(dag, node, from, to);
}

/* ---- dag_attempt.c: nodes that have options, or that fail ---- */

/* Calls the node's function, or its fallback if there is a `failure`. */
int weft_dag_attempt(struct weft_dag_hand *hand, weft_node node, const weft_error *failure);

/* Applies the policy of a node whose function has just returned `code`, and moves it to the state
 * that this returns. If that is WEFT_NODE_READY, another thread may have it by now. */
weft_node_state weft_dag_handle_failure(struct weft_dag_hand *hand, weft_node node, int code);

#endif
