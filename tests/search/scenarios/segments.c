/* The FIFO's rarer turns, each of which needs its segments in a certain state. */
#include "kit.h"

#include "queue/fifo.h"

static struct weft_fifo fifo;

static struct weft_reservation reserve(void) {
    struct weft_reservation place;
    SIM_CHECK(weft_fifo_reserve(&fifo, weft_own_hazard(WEFT_HAZARD_LEVELS), &place));
    return place;
}

static void push(int count) {
    OK(weft_thread_register());
    while (count > 0)
        count -= weft_fifo_publish(reserve(), WEFT_SLOT_VOID + 1);
}

static int drain(void) {
    int count = 0;
    weft_lock(&fifo.lock);
    for (uint64_t tag; weft_fifo_front(&fifo, &tag); count++)
        weft_fifo_pop(&fifo);
    weft_unlock(&fifo.lock);
    return count;
}

/* Only a backlog makes a segment large enough for this. */
SCENARIO(fifo_passes_two_suspended_producers, .cost = 16) {
    int backlog = 4 + (int)sim_random(3);
    weft_fifo_init(&fifo);
    push(backlog);
    (void)reserve();
    (void)reserve();
    push(1);
    SIM_CHECK_EQ(drain(), backlog + 1);
    weft_fifo_destroy(&fifo);
}

static void push_one(void *arg) {
    (void)arg;
    push(1);
}

static int drains;

static void push_once_drained(void *arg) {
    OK(weft_thread_register());
    sim_sleep(WEFT_MS(0.01));
    await_tally(&drains, 1);
    push_one(arg);
}

/* The consumer is the one to move the tail, as the producer that linked a segment has stopped. */
SCENARIO(fifo_tail_leaves_a_segment_before_it_is_freed) {
    weft_fifo_init(&fifo);
    push(4);
    weft_hazard_clear(weft_own_hazard(WEFT_HAZARD_LEVELS));
    sim_thread *late = sim_spawn(push_once_drained, NULL);
    sim_settle();

    /* Leaves the queue as that producer would. */
    struct weft_segment *full = weft_load(&fifo.tail_segment, RELAXED);
    SIM_CHECK(weft_fifo_grow(&fifo, full));
    weft_store(&fifo.tail_segment, full, SEQ_CST);

    SIM_CHECK_EQ(drain(), 4);
    sim_tally(&drains, 1);
    sim_join(late);
    SIM_CHECK_EQ(drain(), 1);
    weft_fifo_destroy(&fifo);
}
