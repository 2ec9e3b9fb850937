/* The lock, the event, hazards, the FIFO and the batch, with no scheduler to dilute their races. */
#include "kit.h"

#include "base/event.h"
#include "queue/batch.h"
#include "queue/fifo.h"

/* ---- The lock ---- */

struct guarded {
    struct weft_lock lock;
    int count;
};

enum { LOCKERS = 3 };

static void count_and_free_if_last(void *arg) {
    struct guarded *guarded = arg;
    weft_lock(&guarded->lock);
    dawdle();
    bool last = ++guarded->count == LOCKERS;
    weft_unlock(&guarded->lock);
    if (last)
        sim_free(guarded, sizeof *guarded);
}

SCENARIO(lock_excludes_and_can_be_freed) {
    struct guarded *guarded = sim_alloc(sizeof *guarded);
    *guarded = (struct guarded){0};
    sim_thread *third = sim_spawn(count_and_free_if_last, guarded);
    race(count_and_free_if_last, guarded, count_and_free_if_last, guarded, 6);
    sim_join(third);
}

/* ---- The event ---- */

static struct weft_event event;
static weft_atomic_u32 level;

static void raise_level(void *arg) {
    (void)arg;
    weft_fetch_add(&level, 1, SEQ_CST);
    weft_event_signal(&event);
}

static void await_level(void *least) {
    for (;;) {
        uint32_t key = weft_event_prepare(&event);
        if (weft_load(&level, SEQ_CST) >= (uintptr_t)least)
            return;
        weft_event_sleep(&event, key, WEFT_FOREVER);
    }
}

SCENARIO(event_wakes_every_sleeper, .machine.no_spurious = true) {
    weft_event_init(&event);
    sim_thread *early = sim_spawn(await_level, (void *)1);
    sim_thread *late = sim_spawn(await_level, (void *)2);
    race(raise_level, NULL, raise_level, NULL, 4);
    sim_join(early);
    sim_join(late);
}

/* ---- Hazards ---- */

struct node {
    struct weft_retired retired;
    int value;
};

static weft_atomic_pointer current;

static struct node *new_node(void) {
    struct node *node = sim_alloc(sizeof *node);
    node->value = 7;
    return node;
}

static void delete_node(struct weft_retired *node) {
    sim_free(node, sizeof(struct node));
}

static void read_nodes(void *arg) {
    (void)arg;
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT);
    OK(weft_thread_register());
    for (int i = 0; i < 3; i++) {
        struct node *node = weft_hazard_protect(hazard, &current, NULL);
        SIM_CHECK_EQ(node->value, 7);
        if (sim_random(2))
            weft_hazard_clear(hazard);
    }
}

static void replace_nodes(void *graveyard) {
    for (int i = 0; i < 3; i++) {
        struct node *old = weft_exchange(&current, new_node(), SEQ_CST);
        weft_graveyard_retire(graveyard, &old->retired, delete_node);
        weft_graveyard_scan(graveyard, delete_node);
    }
}

SCENARIO(hazard_keeps_what_it_names) {
    struct weft_graveyard graveyard = {0};
    weft_atomic_init(&current, new_node());
    race(read_nodes, NULL, replace_nodes, &graveyard, 16);
    weft_graveyard_scan(&graveyard, delete_node);
    delete_node(weft_load(&current, RELAXED));
}

static sim_latch named, freed;

static void use_and_name_another(void *node) {
    weft_hazard *hazard = weft_own_hazard(WEFT_HAZARD_POOL);
    OK(weft_thread_register());
    weft_hazard_set(hazard, node);
    sim_latch_signal(&named);
    SIM_CHECK_EQ(((struct node *)node)->value, 7);
    weft_hazard_set(hazard, &named);
    sim_latch_wait(&freed, 1);
}

SCENARIO(hazard_that_moves_on_lets_go, .cost = 4) {
    struct node *node = new_node();
    sim_thread *user = sim_spawn(use_and_name_another, node);
    sim_latch_wait(&named, 1);
    weft_hazard_await(WEFT_HAZARD_POOL, node);
    delete_node(&node->retired);
    sim_latch_signal(&freed);
    sim_join(user);
}

/* ---- The FIFO ---- */

enum { PRODUCERS = 2, EACH = 5, TAG = WEFT_SLOT_VOID + 1 };

static struct weft_fifo fifo;
static int numbers[PRODUCERS][EACH];
static int consumed[PRODUCERS]; /* under the queue's lock */

static void push(unsigned producer, int number) {
    numbers[producer][number] = number;
    struct weft_reservation place;
    do {
        struct weft_slot *slot =
            weft_fifo_reserve(&fifo, weft_own_hazard(WEFT_HAZARD_LEVELS), &place);
        SIM_CHECK(slot);
        slot->arg = &numbers[producer][number];
    } while (!weft_fifo_publish(place, TAG + producer));
}

static bool pop(void) {
    uint64_t tag;
    weft_lock(&fifo.lock);
    struct weft_slot *slot = weft_fifo_front(&fifo, &tag);
    if (slot) {
        SIM_CHECK_EQ(*(int *)slot->arg, consumed[tag - TAG]++);
        weft_fifo_pop(&fifo);
    }
    weft_unlock(&fifo.lock);
    return slot != NULL;
}

static bool has_items(void) {
    return weft_fifo_has_items(&fifo, weft_own_hazard(WEFT_HAZARD_LEVELS));
}

static void produce(void *producer) {
    OK(weft_thread_register());
    for (int number = 0; number < EACH; number++)
        push((unsigned)(uintptr_t)producer, number);
}

static void consume(void *arg) {
    (void)arg;
    OK(weft_thread_register());
    for (int i = 0; i < PRODUCERS * EACH; i++)
        if (weft_fifo_looks_ready(&fifo, weft_own_hazard(WEFT_HAZARD_GROUP_SEGMENT)) ||
            sim_random(2))
            pop();
}

static void drain_fifo(void) {
    while (pop()) {
    }
}

SCENARIO(fifo_keeps_order_as_segments_come_and_go) {
    weft_fifo_init(&fifo);
    sim_thread *consumer = sim_spawn(consume, NULL);
    race(produce, (void *)0, produce, (void *)1, 50);
    drain_fifo();
    sim_join(consumer);
    SIM_CHECK_EQ(consumed[0], EACH);
    SIM_CHECK_EQ(consumed[1], EACH);
    weft_fifo_destroy(&fifo);
}

static void produce_past_a_suspension(void *arg) {
    OK(weft_thread_register());
    sim_suspend_after(sim_self(), sim_random(45));
    produce(arg);
    sim_resume(sim_self());
}

SCENARIO(fifo_passes_a_suspended_producer) {
    weft_fifo_init(&fifo);
    sim_thread *slow = sim_spawn(produce_past_a_suspension, (void *)0);
    sim_settle();
    produce((void *)1);
    drain_fifo();
    SIM_CHECK_EQ(consumed[1], EACH);
    sim_resume(slow);
    consume(NULL);
    sim_join(slow);
    drain_fifo();
    SIM_CHECK_EQ(consumed[0], EACH);
    weft_fifo_destroy(&fifo);
}

/* The sleep protocol in miniature: one side publishes and looks for a sleeper, the other announces
 * its sleep and looks for items. */
static weft_atomic_u32 sleeping;

static void publish_and_look(void *saw_sleeper) {
    OK(weft_thread_register());
    push(1, 0);
    *(bool *)saw_sleeper = weft_load(&sleeping, SEQ_CST);
}

static void announce_and_look(void *saw_item) {
    OK(weft_thread_register());
    dawdle();
    weft_store(&sleeping, 1, SEQ_CST);
    *(bool *)saw_item = sim_random(2) ? pop() : has_items();
}

SCENARIO(fifo_item_or_sleeper_is_seen) {
    bool saw_sleeper, saw_item;
    weft_fifo_init(&fifo);
    OK(weft_thread_register());
    for (int number = 0, used = (int)sim_random(EACH); number < used; number++)
        push(0, number);
    drain_fifo();
    struct weft_reservation place;
    for (unsigned abandoned = sim_random(4); abandoned > 0; abandoned--)
        (void)weft_fifo_reserve(&fifo, weft_own_hazard(WEFT_HAZARD_LEVELS), &place);
    sim_thread *producer = sim_spawn(publish_and_look, &saw_sleeper);
    announce_and_look(&saw_item);
    sim_join(producer);
    SIM_CHECK(saw_sleeper || saw_item);
    weft_fifo_destroy(&fifo);
}

/* Whoever finds a queue empty must see that its last taker had marked itself busy. */
static bool busy;

static void mark_busy_and_pop(void *arg) {
    (void)arg;
    busy = true;
    pop();
}

SCENARIO(empty_fifo_shows_its_taker, .cost = 4) {
    weft_fifo_init(&fifo);
    OK(weft_thread_register());
    push(0, 0);
    sim_thread *taker = sim_spawn(mark_busy_and_pop, NULL);
    dawdle();
    SIM_CHECK(has_items() || busy);
    sim_join(taker);
    weft_fifo_destroy(&fifo);
}

/* ---- The batch ---- */

static struct weft_batch batch;

static void steal_from_batch(void *arg) {
    (void)arg;
    for (int i = 0; i < 3; i++) {
        struct weft_claim claim;
        if (weft_batch_steal(&batch, NULL, 1 + sim_random(WEFT_BATCH_SIZE), &claim))
            for (unsigned j = 0; j < claim.count; j++)
                count_run(claim.entries[j].arg);
    }
}

SCENARIO(batch_owner_against_thieves) {
    int runs[2][WEFT_BATCH_SIZE];
    sim_thread *thieves[] = {sim_spawn(steal_from_batch, NULL), sim_spawn(steal_from_batch, NULL)};
    for (size_t round = 0; round < COUNT_OF(runs); round++) {
        struct weft_claim claim = {.count = WEFT_BATCH_SIZE};
        for (unsigned i = 0; i < claim.count; i++) {
            runs[round][i] = 0;
            claim.entries[i].arg = &runs[round][i];
        }
        weft_batch_fill(&batch, &claim, 0);
        for (const struct weft_entry *entry; (entry = weft_batch_next(&batch));)
            count_run(entry->arg);
    }
    sim_join(thieves[0]);
    sim_join(thieves[1]);
    for (size_t round = 0; round < COUNT_OF(runs); round++)
        for (unsigned i = 0; i < WEFT_BATCH_SIZE; i++)
            SIM_CHECK_EQ(runs[round][i], 1);
}

static void fill_and_look(void *saw_sleeper) {
    weft_batch_fill(&batch, &(struct weft_claim){.count = 2}, 1);
    *(bool *)saw_sleeper = weft_load(&sleeping, SEQ_CST);
}

SCENARIO(batch_or_sleeper_is_seen, .cost = 2) {
    bool saw_sleeper;
    sim_thread *owner = sim_spawn(fill_and_look, &saw_sleeper);
    weft_store(&sleeping, 1, SEQ_CST);
    bool saw_tasks = weft_batch_has_tasks(&batch);
    sim_join(owner);
    SIM_CHECK(saw_sleeper || saw_tasks);
}

static void mark_busy_and_take(void *arg) {
    (void)arg;
    busy = true;
    SIM_CHECK(sim_random(2) ? weft_batch_next(&batch) != NULL
                            : weft_batch_steal(&batch, NULL, 1, &(struct weft_claim){0}));
}

SCENARIO(empty_batch_shows_its_taker, .cost = 4) {
    weft_batch_fill(&batch, &(struct weft_claim){.count = 2}, 1);
    sim_thread *taker = sim_spawn(mark_busy_and_take, NULL);
    dawdle();
    SIM_CHECK(weft_batch_has_tasks(&batch) || busy);
    sim_join(taker);
}
