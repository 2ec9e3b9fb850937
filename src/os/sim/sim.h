/* What a scenario can ask of the simulator. Only spawn, join and latches order memory, so the
 * other calls cannot hide a missing ordering in the library. */
#ifndef WEFT_SIM_SIM_H
#define WEFT_SIM_SIM_H

#include "os/os.h"

/* ---- Checks and choices ---- */

#define SIM_CHECK(condition) ((condition) ? (void)0 : sim_check_failed("%s", #condition))
#define SIM_CHECK_EQ(left, right)                                                                  \
    sim_check_equal((int64_t)(left), (int64_t)(right), #left " == " #right)

_Noreturn void sim_check_failed(const char *format, ...) WEFT_PRINTF(1, 2);
void sim_check_equal(int64_t left, int64_t right, const char *text);

/* From 0 to `bound` - 1, decided by the seed. */
unsigned sim_random(unsigned bound);

/* Adds to a counter and returns the sum; adding 0 reads it. It is not a step and never a race. */
int sim_tally(int *counter, int amount);

/* Puts a line among the steps that a failure prints. `text` must be a literal. */
void sim_note(const char *text, uint64_t value);

/* ---- Threads. A handle stays valid until the schedule ends. ---- */

typedef struct weft_os_thread sim_thread;

sim_thread *sim_spawn(void (*main)(void *arg), void *arg); /* never fails; must be joined */
void sim_join(sim_thread *thread);
sim_thread *sim_self(void);

/* Starts as zero. A wait returns once there have been `count` signals in all, and sees what was
 * done before each. */
typedef struct {
    unsigned signals;
    struct sim_vector *released;
} sim_latch;

void sim_latch_signal(sim_latch *latch);
void sim_latch_wait(sim_latch *latch, unsigned count);

/* Returns when every other thread is blocked, with no jump in time and no store left unseen. */
void sim_settle(void);

/* Stops `thread`, which may be the caller, once it has taken `steps` more steps. */
void sim_suspend_after(sim_thread *thread, unsigned steps);

/* True once it has stopped; false if it ends first, or the suspension is called off. */
bool sim_await_suspension(sim_thread *thread);

/* Lets it go on, or calls off a suspension that has not begun. */
void sim_resume(sim_thread *thread);

/* ---- Ctrl-C ---- */

/* Runs the library's handler on this thread. False if the signal's old action gets it instead. */
bool sim_interrupt(int signal);

/* Returns the signal once the library ends the process with one. Leaks are then allowed. */
int sim_await_death(void);

/* ---- Virtual time ---- */

weft_instant sim_now(void);
void sim_sleep(weft_duration duration);

/* Time jumps to the next deadline when every thread is blocked, so a timeout can cover for a lost
 * wake-up. From this call on, the schedule fails if such jumps add up to more than `budget`.
 * Those made while a thread is in sim_sleep are free. WEFT_FOREVER lifts the limit. */
void sim_limit_idle(weft_duration budget);

/* ---- The machine ---- */

/* Checked as the library's memory is, and never refused. Memory from malloc is not checked, and
 * cannot hold atomics. */
void *sim_alloc(size_t size);
void sim_free(void *memory, size_t size);

typedef struct {
    unsigned cpus;
    unsigned threads;         /* started by the library, and not yet ended */
    unsigned threads_started; /* by the library, ever */
    unsigned peak_threads;
    size_t allocations, bytes; /* not yet freed */
    unsigned beacons;          /* not yet destroyed */
    unsigned timer_wakeups;    /* parks that ended at their deadline */
    unsigned heavy_fences;
    unsigned faults; /* injected so far */
} sim_counts;

sim_counts sim_count(void);

/* What poll would say of a beacon's descriptor, which must be open. It is a step. */
bool sim_is_readable(int fd);

/* The environment starts empty. The strings are not copied; a NULL value unsets. */
void sim_setenv(const char *name, const char *value);

/* From now on weft_os_thread_stack says that no stack is larger than this. */
void sim_set_stack_size(size_t bytes);

/* Goes on as the child of a fork(): the other threads vanish, the hooks run, leaks are allowed. */
void sim_become_fork_child(void);

/* Ends the schedule when the scenario returns, as exit() would, whatever is left. */
void sim_allow_leaks(void);

/* ---- Faults ---- */

enum { SIM_ALLOCATION = 1, SIM_THREAD_START = 2, SIM_SYSTEM_CALL = 4, SIM_ANY_CALL = 7 };

/* Fails the `nth` call of these kinds from now, counting from 1, and if `lasting` all later ones.
 * An `nth` of 0 fails none. It replaces the fault that a sweep has planned. */
void sim_inject(unsigned kinds, unsigned nth, bool lasting);

/* While they are held, calls neither fail nor count: for the setting up of a swept scenario. */
void sim_hold_faults(bool held);

#endif
