/* Chooses the thread that takes the next step. The seed picks one of three ways:
 *
 *   random  switches to any runnable thread, at a rate that the seed also picks.
 *   pct     runs the thread of highest priority, and demotes the running one at a few random
 *           steps (probabilistic concurrency testing). A scenario's length is unknown, so those
 *           steps are drawn afresh for windows that double.
 *   sites   is pct, but demotes at a few random places in the code, so that a line which runs
 *           once is preempted as surely as one in a loop. */
#include "state.h"

/* Priorities alone would let a busy thread starve the rest, which looks like a livelock. */
#define QUANTUM 1024
#define SITE_BITS 11

static enum { RANDOM, PCT, SITES } strategy;
static unsigned switch_one_in;
static unsigned window, window_left, changes, changes_left;
static unsigned site_one_in, site_count;
static int64_t lowest_priority;
static bool priorities_changed;

/* How many yields it takes to give way. If one always did, no thread would spin to its limit and
 * go to sleep while another is in the middle of something. */
static unsigned patience;

static struct {
    sim_site site : 31;
    sim_site preempts : 1;
} sites[1 << SITE_BITS];

void sim_strategy_begin(void) {
    strategy = SIM_ONE_OF(RANDOM, PCT, SITES);
    switch_one_in = SIM_ONE_OF(1, 2, 4, 8, 16, 64, 256);
    window = 8U << sim_below(8);
    changes = 1 + sim_below(4);
    site_one_in = SIM_ONE_OF(4, 8, 16, 32, 64);
    patience = sim.plan.machine.punctual ? SIM_ONE_OF(1, 8, 64) : SIM_ONE_OF(1, 8, 64, 256);
}

const char *sim_strategy_name(void) {
    static const char *const names[] = {"random", "pct", "sites"};
    return names[strategy];
}

void sim_strategy_admit(sim_thread *thread) {
    /* Without new draws on waking, long schedules would settle into taking turns. */
    if (thread->priority == 0 || (thread->priority < 0 && sim_below(2)))
        thread->priority = 1 + (int64_t)sim_below(1U << 30);
    priorities_changed = true;
}

sim_thread *sim_strategy_pick(void) {
    if (strategy == RANDOM)
        return sim.runnable[sim_below(sim.runnable_count)];
    sim_thread *best = sim.runnable[0];
    for (unsigned i = 1; i < sim.runnable_count; i++)
        if (sim.runnable[i]->priority > best->priority)
            best = sim.runnable[i];
    priorities_changed = false;
    return best;
}

static bool at_change_point(void) {
    if (window_left == 0) {
        window *= window < (1U << 20) ? 2 : 1;
        window_left = window;
        changes_left = changes;
    }
    if (sim_below(window_left--) >= changes_left)
        return false;
    changes_left--;
    return true;
}

/* A site is judged when it is first met, so its address has no say in the schedule. */
static bool at_chosen_site(sim_site site) {
    const unsigned size = 1U << SITE_BITS;
    unsigned index = site * 0x9e3779b1U >> (32 - SITE_BITS);
    while (sites[index].site && sites[index].site != site)
        index = (index + 1) % size;
    if (!sites[index].site) {
        if (site_count == size - 1)
            return false;
        site_count++;
        sites[index].site = site;
        sites[index].preempts = sim_below(site_one_in) == 0;
    }
    return sites[index].preempts && sim_below(2);
}

sim_thread *sim_strategy_at_step(bool yields) {
    sim_thread *self = sim.self;
    if (sim.runnable_count == 1)
        return self;
    bool gives_way = yields && ++self->spins % patience == 0;
    if (strategy == RANDOM)
        return gives_way || sim_below(switch_one_in) == 0 ? sim_strategy_pick() : self;
    if (gives_way || sim.steps % QUANTUM == 0 ||
        (strategy == PCT ? at_change_point() : !yields && at_chosen_site(self->site))) {
        self->priority = --lowest_priority;
        priorities_changed = true;
    }
    return priorities_changed ? sim_strategy_pick() : self;
}
