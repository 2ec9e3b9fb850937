#include "base/spin.h"

#include "base/arguments.h"

/* A wake that takes longer than the greatest was waiting for a CPU, and says nothing new. */
enum { LEAST_WAKE_COST = 2000, FIRST_WAKE_COST = 10000, GREATEST_WAKE_COST = 50000 };
enum { MOST_MISSES = 8 };

static weft_atomic_u32 wake_cost = {FIRST_WAKE_COST};

weft_duration weft_wake_cost(void) {
    return weft_load(&wake_cost, RELAXED);
}

void weft_spin_note_wake(weft_duration latency) {
    weft_duration cost = weft_wake_cost();
    latency = WEFT_MIN(latency, WEFT_MIN(2 * cost, GREATEST_WAKE_COST));
    cost += (WEFT_MAX(latency, LEAST_WAKE_COST) - cost) / 8;
    weft_store(&wake_cost, (uint32_t)cost, RELAXED);
}

/* Two wakes: the other side of an exchange may itself have to be woken before it can answer. */
static weft_duration budget(void) {
    return 2 * weft_wake_cost();
}

bool weft_spin_has_time(struct weft_spin *spin) {
    weft_instant now = weft_os_now();
    if (spin->began == 0)
        spin->began = now;
    return now - spin->began < budget();
}

void weft_spin_pause(weft_duration duration) {
    for (weft_instant end = weft_os_now() + duration; weft_os_now() < end;)
        weft_os_relax();
}

void weft_nap(weft_duration duration) {
    weft_atomic_u32 never_woken = {0};
    weft_os_park(&never_woken, 0, weft_deadline(duration));
}

/* A short sleep suggests that a spin would pay, but not always: with more threads than CPUs, the
 * answer comes soon only because the spinner got out of the way. So each miss doubles the evidence
 * that is needed. */
void weft_spin_slept(struct weft_spin *spin, weft_instant slept_at, weft_instant now) {
    struct weft_spin_history *history = spin->history;
    if (spin->allowed) {
        history->misses = (uint8_t)WEFT_MIN(history->misses + 1, MOST_MISSES);
        history->owed = (uint8_t)((1U << history->misses) / 4);
    } else if (history->owed > 0 && now - slept_at < budget() + weft_wake_cost()) {
        history->owed--;
    }
}
