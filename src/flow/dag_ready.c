/* Ready nodes wait in the queue of the runner that found them, from which others steal. But where
 * their order matters, or two crews share a limit, they all wait in heaps under one lock. */
#include "flow/dag_run.h"

enum { MOST_STOLEN = WEFT_TUNED(256, 2) };

static bool is_ranked(const struct weft_dag_run *run) {
    return run->heap_nodes;
}

static size_t heap_size(const struct weft_dag_run *run) {
    return weft_dag_count(run->dag) * sizeof *run->heap_nodes;
}

int weft_dag_ready_init(struct weft_dag_run *run) {
    const weft_dag *dag = run->dag;
    unsigned limit = run->config.max_running;
    bool ranks =
        run->selected > 0 && (limit == 1 || dag->has_blocking_nodes || dag->lowest_priority);
    run->crew_count = ranks && dag->has_blocking_nodes && limit != 1 ? WEFT_CREWS : 1;
    run->queue_count = run->cpu_threads = weft_pool_limit(run->pool);
    if (ranks || limit != 0)
        run->queue_count = ranks ? 1 : WEFT_MIN(run->queue_count, limit);
    run->queues = weft_os_alloc_lines(run->queue_count * sizeof *run->queues);
    run->heap_nodes = ranks ? weft_os_alloc(heap_size(run)) : NULL;
    return run->queues && ranks == is_ranked(run) ? 0 : weft_fail_stock(WEFT_ENOMEM);
}

void weft_dag_ready_destroy(struct weft_dag_run *run) {
    weft_os_free_lines(run->queues, run->queue_count * sizeof *run->queues);
    weft_os_free(run->heap_nodes, heap_size(run));
}

/* What makes this true is SEQ_CST too; see weft_fanout_call. */
bool weft_dag_has_ready(struct weft_fanout *fanout) {
    struct weft_dag_crew *crew = weft_dag_crew_of(fanout);
    struct weft_dag_run *run = crew->run;
    if (is_ranked(run))
        return weft_load(&crew->has_node, SEQ_CST);
    for (unsigned i = 0; i < run->queue_count; i++)
        if (weft_load(&run->queues[i].count, SEQ_CST) > 0)
            return true;
    return false;
}

uint64_t weft_dag_moves(struct weft_fanout *fanout) {
    struct weft_dag_crew *crew = weft_dag_crew_of(fanout);
    struct weft_dag_run *run = crew->run;
    uint64_t moves = 0;
    for (unsigned i = 0; i < run->queue_count && !fanout->plan.blocking; i++)
        moves += weft_load(&run->queues[i].moves, RELAXED);
    return moves;
}

void weft_dag_call_crews(struct weft_dag_run *run) {
    for (unsigned i = 0; i < run->crew_count; i++)
        if (!is_ranked(run) || weft_load(&run->crews[i].has_node, RELAXED))
            weft_fanout_call(&run->crews[i].fanout);
    if (run->crew_count > 1 && weft_load(&run->crews[WEFT_CPU_CREW].has_node, RELAXED))
        weft_event_signal(&run->crews[WEFT_BLOCKING_CREW].fanout.group->set.changed); /* leader */
}

/* ---- Queues ---- */

static void append(weft_dag *dag, struct weft_dag_queue *queue, struct weft_dag_list nodes) {
    weft_lock(&queue->lock);
    uint32_t count = weft_load(&queue->count, RELAXED);
    if (count == 0)
        queue->first = nodes.first;
    else
        weft_store(&dag->nodes[queue->last].waiting, nodes.first, RELAXED);
    queue->last = nodes.last;
    if (count == 0)
        weft_store(&queue->count, (uint32_t)nodes.count, SEQ_CST);
    else
        weft_store(&queue->count, count + (uint32_t)nodes.count, RELAXED);
    weft_unlock(&queue->lock);
}

/* Takes the older half, but no more than `most`. */
static WEFT_ALWAYS_INLINE struct weft_dag_list
take_from(weft_dag *dag, struct weft_dag_queue *queue, uint32_t most) {
    if (weft_load(&queue->count, RELAXED) == 0)
        return (struct weft_dag_list){0};
    weft_lock(&queue->lock);
    uint32_t count = weft_load(&queue->count, RELAXED);
    struct weft_dag_list taken = {queue->first, queue->first, WEFT_MIN(count - count / 2, most)};
    for (uint32_t i = 1; i < taken.count; i++)
        taken.last = weft_dag_next(dag, taken.last);
    if (taken.count < count)
        queue->first = weft_dag_next(dag, taken.last);
    weft_store(&queue->count, count - (uint32_t)taken.count, RELAXED);
    weft_unlock(&queue->lock);
    return taken;
}

static bool steal(struct weft_dag_hand *hand) {
    struct weft_dag_run *run = hand->run;
    unsigned own = (unsigned)(hand->queue - run->queues);
    for (unsigned i = 1; i <= run->queue_count; i++) {
        struct weft_dag_queue *victim = &run->queues[(own + i) % run->queue_count];
        struct weft_dag_list stolen = take_from(run->dag, victim, MOST_STOLEN);
        if (stolen.count > 0) {
            weft_dag_pass_on(hand, stolen);
            return true;
        }
    }
    return false;
}

/* ---- Heaps. All but the last of these need the lock. ---- */

static bool may_start(const struct weft_dag_crew *crew) {
    const struct weft_dag_run *run = crew->run;
    unsigned running = run->crews[WEFT_CPU_CREW].running + run->crews[WEFT_BLOCKING_CREW].running;
    return crew->ready.least && (run->config.max_running == 0 || running < run->config.max_running);
}

static void rank(struct weft_dag_run *run, struct weft_dag_list nodes) {
    weft_priority usual = weft_dag_main_fanout(run)->group->level->index + 1;
    while (nodes.count > 0) {
        weft_node node = weft_dag_pop(run->dag, &nodes);
        weft_heap_insert(&weft_dag_crew_for(run, node)->ready, &run->heap_nodes[node],
                         weft_dag_rank(run->dag, node, usual));
    }
}

static uint64_t first_priority(const struct weft_dag_crew *crew) {
    return crew->ready.least ? crew->ready.least->key >> 32 : UINT64_MAX;
}

/* Under a shared limit, a crew leaves the last place to the other for a node of higher priority,
 * unless that lacks a thread to start on. */
static bool is_next(const struct weft_dag_crew *crew) {
    const struct weft_dag_run *run = crew->run;
    const struct weft_dag_crew *other = &run->crews[crew == run->crews];
    bool yields = crew->running + other->running + 1 == run->config.max_running &&
                  first_priority(other) < first_priority(crew) &&
                  (other != run->crews || other->running < run->cpu_threads);
    return may_start(crew) && !yields;
}

static void take_first(struct weft_dag_hand *hand) {
    struct weft_dag_crew *crew = hand->crew;
    if (!is_next(crew))
        return;
    hand->next = (weft_node)crew->ready.least->key;
    weft_heap_remove(&crew->ready, crew->ready.least);
    crew->running++;
    crew->most_running = WEFT_MAX(crew->most_running, crew->running);
}

static void unlock_heaps(struct weft_dag_run *run) {
    for (struct weft_dag_crew *crew = run->crews; crew < run->crews + run->crew_count; crew++) {
        bool has_node = is_next(crew);
        if (has_node && !weft_load(&crew->has_node, RELAXED))
            weft_store(&crew->has_node, true, SEQ_CST);
        else if (!has_node)
            weft_store(&crew->has_node, false, RELAXED);
    }
    weft_unlock(&run->lock);
}

/* The runner gives up the place of a node if it `had_one`, and may take the next. */
static void exchange(struct weft_dag_hand *hand, struct weft_dag_list nodes, bool had_one,
                     bool takes) {
    struct weft_dag_run *run = hand->run;
    weft_lock(&run->lock);
    hand->crew->running -= had_one;
    rank(run, nodes);
    if (takes)
        take_first(hand);
    unlock_heaps(run);
    weft_dag_call_crews(run);
}

/* ---- Either ---- */

void weft_dag_post(struct weft_dag_run *run, struct weft_dag_list nodes) {
    if (is_ranked(run)) {
        weft_lock(&run->lock);
        rank(run, nodes);
        unlock_heaps(run);
    } else if (nodes.count > 0) {
        append(run->dag, run->queues, nodes);
    }
}

/* Runners outnumber the queues only while some are blocked, and then they share. */
void weft_dag_hand_open(struct weft_dag_hand *hand) {
    struct weft_dag_run *run = hand->run;
    hand->queue = run->queues;
    for (struct weft_dag_queue *queue = run->queues; queue < run->queues + run->queue_count;
         queue++)
        if (weft_load(&queue->owners, RELAXED) < weft_load(&hand->queue->owners, RELAXED))
            hand->queue = queue;
    weft_fetch_add(&hand->queue->owners, 1, RELAXED);
    hand->next = WEFT_NO_NODE;
}

void weft_dag_hand_close(struct weft_dag_hand *hand) {
    weft_fetch_sub(&hand->queue->owners, 1, RELAXED);
    if (hand->next == WEFT_NO_NODE)
        return;
    struct weft_dag_list unbegun = {hand->next, hand->next, 1};
    if (is_ranked(hand->run)) {
        exchange(hand, unbegun, true, false);
    } else {
        append(hand->run->dag, hand->queue, unbegun);
        weft_dag_call_crews(hand->run);
    }
}

bool weft_dag_take(struct weft_dag_hand *hand) {
    struct weft_dag_run *run = hand->run;
    if (is_ranked(run)) {
        if (weft_load(&hand->crew->has_node, RELAXED))
            exchange(hand, (struct weft_dag_list){0}, false, true);
        return hand->next != WEFT_NO_NODE;
    }
    struct weft_dag_list own = take_from(run->dag, hand->queue, 1);
    if (own.count == 0)
        return steal(hand);
    hand->next = own.first;
    return true;
}

void weft_dag_pass_on(struct weft_dag_hand *hand, struct weft_dag_list nodes) {
    struct weft_dag_run *run = hand->run;
    if (is_ranked(run)) {
        exchange(hand, nodes, true, true);
        return;
    }
    if (nodes.count > 0)
        hand->next = weft_dag_pop(run->dag, &nodes);
    if (nodes.count > 0) {
        append(run->dag, hand->queue, nodes);
        weft_fanout_call(&hand->crew->fanout);
    }
}
