/* Each change to a bound's counts must reach a submitter that is going to sleep, and a watermark
 * hook that is returning. In a whole pool the next step nearly always makes up for one that is
 * missed, so these call a single step directly. */
#include "kit.h"

#include "sched/bound.h"

static struct weft_bound *bound;

static void admit(void *unused) {
    (void)unused;
    SIM_CHECK_EQ(
        weft_bound_admit(bound, 1, true, &(weft_instant){WEFT_FOREVER}, &(struct weft_pass){0}),
        WEFT_ADMITTED);
    weft_bound_check_watermarks(bound);
}

static void overdraw(void *unused) {
    (void)unused;
    (void)weft_bound_overdraw(bound, 1);
    weft_bound_check_watermarks(bound);
}

static void requeue(void *unused) {
    (void)unused;
    weft_bound_requeue(bound);
}

static void dequeue(void *unused) {
    (void)unused;
    weft_bound_dequeue(bound);
}

static void refund(void *unused) {
    (void)unused;
    weft_bound_refund(bound, 1, false);
}

static void release(void *unused) {
    (void)unused;
    weft_bound_release(bound);
}

SCENARIO(each_step_that_makes_room_wakes_a_submitter) {
    void (*const steps[])(void *) = {dequeue, refund, release};
    void (*step)(void *) = steps[sim_random(COUNT_OF(steps))];
    weft_backpressure policy = {.when_full = WEFT_FULL_BLOCK, .rate = 1e9 * sim_random(2)};
    item it = {.to.pool = NEW_POOL(.max_workers = 1, .backpressure = policy,
                                   .max_queued = step == release ? WEFT_NO_QUEUE : 1)};
    bound = it.to.pool->set.bound;
    overdraw(NULL);
    if (step == release)
        dequeue(NULL);
    else
        weft_pool_pause(it.to.pool);
    race(offer, &it, step, NULL, 40);
    OK(weft_pool_destroy(it.to.pool));
    check_ran(&it);
}

static bool is_high; /* plain, so hooks that overlap are a race */

static void flip(void *unused) {
    (void)unused;
    is_high = !is_high;
}

SCENARIO(each_step_reaches_a_watermark_hook_that_is_returning) {
    void (*const ups[])(void *) = {admit, overdraw, requeue};
    void (*const downs[])(void *) = {dequeue, refund};
    void (*up)(void *) = ups[sim_random(COUNT_OF(ups))];
    void (*down)(void *) = downs[sim_random(COUNT_OF(downs))];
    weft_pool *pool =
        NEW_POOL(.backpressure = {
                     .high_watermark = 2, .low_watermark = 1, .on_high = flip, .on_low = flip});
    bound = pool->set.bound;
    overdraw(NULL);
    dequeue(NULL);
    int queued = 1 + (int)sim_random(2);
    for (int i = 0; i < queued; i++)
        overdraw(NULL);
    if (queued == 2)
        race(down, NULL, up, NULL, 12);
    else
        race(up, NULL, down, NULL, 12);
    SIM_CHECK_EQ(is_high, queued == 2);
    OK(weft_pool_destroy(pool));
}
