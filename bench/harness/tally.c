#include "tally.h"

#include "measure.h"

#include <sched.h>
#include <stdatomic.h>

enum { MAX_SHARES = 1024, YIELD_NS = 300000, NAP_NS = 50000 };

/* Two lines each, as some processors fetch lines in pairs. */
static struct share { _Alignas(128) _Atomic uint64_t sum; } shares[MAX_SHARES];
static _Alignas(128) atomic_uint share_count;
static _Thread_local struct share *own;

void tally_add(uint64_t amount) {
    if (!own) {
        unsigned index = atomic_fetch_add(&share_count, 1);
        require(index < MAX_SHARES, "the tally has room for every thread");
        own = &shares[index];
    }
    uint64_t sum = atomic_load_explicit(&own->sum, memory_order_relaxed);
    atomic_store_explicit(&own->sum, sum + amount, memory_order_release); /* for tally_total */
}

uint64_t tally_total(void) {
    uint64_t total = 0;
    unsigned count = atomic_load(&share_count);
    for (unsigned i = 0; i < count && i < MAX_SHARES; i++)
        total += atomic_load_explicit(&shares[i].sum, memory_order_acquire);
    return total;
}

uint64_t tally_own(void) {
    return own ? atomic_load_explicit(&own->sum, memory_order_relaxed) : 0;
}

void tally_require_bystander(void) {
    require(own == NULL, "the submitter runs no task");
}

/* Yields through a short wait, which a nap would overshoot, and naps through a long one, which
 * leaves the cores to the workers. */
static void watch(uint64_t expected) {
    uint64_t start = now_ns();
    while (tally_total() < expected) {
        uint64_t now = now_ns();
        if (now - start < YIELD_NS)
            sched_yield();
        else
            sleep_until(now + NAP_NS);
    }
}

void tally_wait(const struct variant *variant, uint64_t expected) {
    if (variant->wait)
        variant->wait();
    else
        watch(expected);
    require(tally_total() == expected, "every task runs once");
}

void tally_await(const struct variant *variant, uint64_t expected) {
    tally_wait(variant, expected);
    tally_require_bystander();
}

static int add_one(void *arg) {
    (void)arg;
    tally_add(1);
    return 0;
}

const struct task tiny_task = {add_one, NULL};
