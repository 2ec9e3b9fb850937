/* A runner's way through a graph: run a node, count it off in its dependents, and go on with one
 * that has become ready. */
#include "flow/dag_run.h"
#include "flow/runner.h"

/* In a node's `waiting`: an ancestor has failed. Such a node is queued like any other, but stays
 * pending, and whoever takes it skips it. */
#define DOOMED ((uint32_t)1 << 31)

enum { SPINS_FOR_NODE = WEFT_TUNED(128, 1) };

void weft_dag_tell(const weft_dag *dag, weft_node node, weft_node_state from, weft_node_state to) {
    dag->config.on_state(node, from, to, dag->config.on_state_arg);
    weft_fanout_forget_error();
}

/* The functions that take `is_plain` are compiled twice. A plain run has no callback, no names, no
 * options and no ranks, and so need not ask for them at each node. */
static WEFT_ALWAYS_INLINE void move(const weft_dag *dag, weft_node node, weft_node_state from,
                                    weft_node_state to, bool is_plain) {
    if (is_plain && !weft_node_has_ended(to))
        weft_store(&dag->nodes[node].state, to, RELAXED);
    else
        weft_dag_move(dag, node, from, to);
}

/* Gives the node's `waiting` as the caller found it. The last to arrive need not write. */
static WEFT_ALWAYS_INLINE uint32_t arrive(struct weft_dag_node *node, uint32_t doom) {
    uint32_t waiting = weft_load(&node->waiting, ACQUIRE);
    if ((waiting & ~DOOMED) == 1)
        return waiting;
    if (WEFT_UNLIKELY(doom))
        weft_fetch_or(&node->waiting, DOOMED, RELAXED);
    return weft_fetch_sub(&node->waiting, 1, ACQ_REL);
}

/* Gives those that have nothing else to wait for, in the order of their edges. */
static WEFT_ALWAYS_INLINE struct weft_dag_list release_dependents(weft_dag *dag, weft_node node,
                                                                  uint32_t doom, bool is_plain) {
    struct weft_dag_list ready = {0};
    WEFT_EACH_DEPENDENT (dependent, dag, node) {
        uint32_t waiting = arrive(&dag->nodes[dependent], doom) | doom;
        if (waiting == 1)
            move(dag, dependent, WEFT_NODE_PENDING, WEFT_NODE_READY, is_plain);
        if ((waiting & ~DOOMED) == 1)
            weft_dag_prepend(dag, &ready, dependent);
    }
    return ready;
}

/* Gives its new state. */
static WEFT_ALWAYS_INLINE weft_node_state run_node(struct weft_dag_hand *hand, weft_dag *dag,
                                                   weft_node node, bool is_plain) {
    struct weft_dag_node *at = &dag->nodes[node];
    if (WEFT_UNLIKELY(weft_load(&at->state, RELAXED) == WEFT_NODE_PENDING)) {
        weft_dag_move(dag, node, WEFT_NODE_PENDING, WEFT_NODE_SKIPPED);
        return WEFT_NODE_SKIPPED;
    }
    move(dag, node, WEFT_NODE_READY, WEFT_NODE_RUNNING, is_plain);
    int code;
    if (!is_plain && (node < dag->label_room.used || dag->timings)) {
        code = weft_dag_attempt(hand, node, NULL);
    } else {
        hand->place.node = node;
        code = at->fn(at->arg);
        hand->place.node = WEFT_NO_NODE;
    }
    weft_frame_check_joined(&hand->frame);
    if (WEFT_UNLIKELY(code != 0))
        return weft_dag_handle_failure(hand, node, code);
    weft_fanout_forget_error();
    if (!is_plain && dag->may_retry)
        weft_dag_forgive(dag, node);
    weft_dag_move(dag, node, WEFT_NODE_RUNNING, WEFT_NODE_COMPLETED);
    return WEFT_NODE_COMPLETED;
}

void weft_dag_close_crews(struct weft_dag_run *run) {
    for (unsigned i = 0; i < run->crew_count; i++)
        weft_fanout_close(&run->crews[i].fanout, WEFT_FANOUT_CLOSED);
}

static void count_ended(struct weft_dag_hand *hand) {
    struct weft_dag_run *run = hand->run;
    uint32_t ended = hand->ended;
    hand->ended = 0;
    if (ended > 0 && weft_fetch_add(&run->ended, ended, RELAXED) + ended == run->selected)
        weft_dag_close_crews(run);
}

/* Another runner is often about to make one ready, and leaving for a moment costs more. */
static WEFT_NOINLINE bool await_node(struct weft_dag_hand *hand) {
    struct weft_fanout *fanout = &hand->crew->fanout;
    count_ended(hand);
    for (int spins = 0; spins < SPINS_FOR_NODE && !fanout->plan.blocking;
         spins++, weft_os_relax()) {
        if (weft_load(&fanout->working, RELAXED) == 1 ||
            !weft_fanout_passes(fanout, WEFT_FANOUT_CLOSED))
            break;
        if (weft_dag_take(hand))
            return true;
    }
    return false;
}

static WEFT_ALWAYS_INLINE bool step(struct weft_dag_hand *hand, bool is_plain) {
    struct weft_dag_run *run = hand->run;
    weft_dag *dag = run->dag;
    if (hand->next == WEFT_NO_NODE && !weft_dag_take(hand) && !await_node(hand))
        return false;
    if (!is_plain && hand->crew != run->crews && weft_dag_is_halted(run)) {
        weft_dag_close_crews(run);
        return false;
    }
    weft_node node = hand->next;
    hand->next = WEFT_NO_NODE;
    weft_node_state state = run_node(hand, dag, node, is_plain);
    struct weft_dag_list ready = {0};
    if (WEFT_LIKELY(state == WEFT_NODE_COMPLETED))
        ready = release_dependents(dag, node, 0, is_plain);
    else if (state != WEFT_NODE_READY &&
             !weft_dag_is_halted(run)) /* or they are canceled, not skipped */
        ready = release_dependents(dag, node, DOOMED, false);
    hand->ended += weft_node_has_ended(state);
    weft_store(&hand->queue->moves, weft_load(&hand->queue->moves, RELAXED) + 1, RELAXED);
    bool is_ranked = !is_plain && run->heap_nodes;
    if (ready.count == 1 && !is_ranked)
        hand->next = ready.first;
    else if (ready.count > 0 || is_ranked)
        weft_dag_pass_on(hand, ready);
    return true;
}

static WEFT_ALWAYS_INLINE bool plain_step(void *hand) {
    return step(hand, true);
}

static WEFT_ALWAYS_INLINE bool full_step(void *hand) {
    return step(hand, false);
}

static bool is_plain_run(const struct weft_dag_run *run) {
    const weft_dag *dag = run->dag;
    return !dag->config.on_state && dag->label_room.used == 0 && !dag->timings && !dag->may_retry &&
           !run->heap_nodes;
}

bool weft_dag_work(struct weft_fanout *fanout) {
    struct weft_dag_hand hand;
    hand.crew = weft_dag_crew_of(fanout);
    hand.run = hand.crew->run;
    hand.ended = 0;
    hand.place = *hand.run->place;
    hand.frame.scope = weft_scope_within(weft_self()->scope);
    hand.frame.scope.place = &hand.place;
    hand.frame.scope.token = &weft_dag_main_fanout(hand.run)->group->set.token;
    weft_frame_enter(&hand.frame, hand.frame.scope.fp_mode);
    weft_dag_hand_open(&hand);
    (void)weft_dag_take(&hand);
    weft_fanout_recruit(fanout);
    bool gives_way = is_plain_run(hand.run) ? weft_fanout_work(fanout, plain_step, &hand)
                                            : weft_fanout_work(fanout, full_step, &hand);
    weft_dag_hand_close(&hand);
    count_ended(&hand);
    weft_frame_leave(&hand.frame);
    return gives_way;
}
