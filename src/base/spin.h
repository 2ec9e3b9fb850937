/* Spinning before a sleep: for about as long as sleeping would cost, and only while it pays. */
#ifndef WEFT_BASE_SPIN_H
#define WEFT_BASE_SPIN_H

#include "os/os.h"

/* How one thread's spins of one kind have gone. Zero is hopeful. */
struct weft_spin_history {
    uint8_t misses; /* spins in a row that ended in a sleep */
    uint8_t owed;   /* short sleeps to be seen before it spins again */
};

struct weft_spin {
    struct weft_spin_history *history;
    bool allowed;
    unsigned turns;
    weft_instant began; /* 0 until the clock is first read */
};

/* `allowed` is false where whatever is awaited may need this thread's CPU. */
static inline struct weft_spin weft_spin_begin(struct weft_spin_history *history, bool allowed) {
    return (struct weft_spin){.history = history, .allowed = allowed && history->owed == 0};
}

bool weft_spin_has_time(struct weft_spin *spin);

/* Takes one turn. False when it is time to sleep. */
static inline bool weft_spin_again(struct weft_spin *spin) {
    enum { TURNS_PER_CLOCK_READ = WEFT_TUNED(16, 2) };
    if (!spin->allowed)
        return false;
    weft_os_relax();
    return ++spin->turns % TURNS_PER_CLOCK_READ != 0 || weft_spin_has_time(spin);
}

/* The awaited thing came during the spin. */
static inline void weft_spin_paid(struct weft_spin *spin) {
    if (spin->turns > 0)
        spin->history->misses = 0;
}

/* It came only after a sleep, which began at `slept_at` and has just ended. */
void weft_spin_slept(struct weft_spin *spin, weft_instant slept_at, weft_instant now);

/* Keeps off shared memory for a while. */
void weft_spin_pause(weft_duration duration);

/* Sleeps for about this long. Nothing can wake it. */
void weft_nap(weft_duration duration);

/* Reports how long a sleeper took to run after it was woken. */
void weft_spin_note_wake(weft_duration latency);

/* What waking a sleeper is seen to cost on this machine. */
weft_duration weft_wake_cost(void);

#endif
