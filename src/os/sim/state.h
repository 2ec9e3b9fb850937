/* What the simulator's files share. They are built without instrumentation, and their static
 * variables go back to their first values before each schedule, as the library's do. */
#ifndef WEFT_SIM_STATE_H
#define WEFT_SIM_STATE_H

#include "run.h"
#include "sim.h"
#include "vector.h"

/* Threads in a whole schedule. None takes over another's stack, so a dead one stays dead. */
#define SIM_MAX_THREADS 1024
#define SIM_TRACE_LENGTH 65536

/* A place in the code. The executable is not position-independent, so 32 bits hold it. */
typedef uint32_t sim_site;
#define SIM_CALLER ((sim_site)(uintptr_t)__builtin_return_address(0))

typedef enum {
    SIM_RUNNABLE,
    SIM_PARKED,
    SIM_SLEEPING,
    SIM_JOINING,
    SIM_AT_LATCH,
    SIM_SETTLING,
    SIM_SUSPENDED,
    SIM_AWAITING_SUSPENSION,
    SIM_VANISHED, /* in a fork */
    SIM_ENDED
} sim_thread_state;

typedef struct {
    uintptr_t top, bottom;
    sim_site caller;
    uint32_t epoch; /* its thread's, at the call */
} sim_frame;

struct weft_os_thread {
    unsigned id;
    sim_thread_state state;
    const void *blocked_on;
    weft_instant deadline;
    sim_vector clock;
    sim_site site; /* of its latest step */
    uint64_t steps, suspend_at;

    int64_t priority;
    unsigned spins;

    void *context;
    char *locals;             /* its stack grows down from here */
    uintptr_t lowest_touched; /* no cell of its stack below this holds anything */
    sim_frame *frames;
    unsigned depth;

    void (*main)(void *arg);
    void *arg;
    void (*exit_hook)(void);
    weft_os_thread_config lent; /* by the library, if it started the thread */
    size_t stack_size;
    weft_os_fp_mode fp_mode;
    bool of_library, reaped;
    char name[16];
};

typedef struct {
    const char *what;
    const void *address;
    uint64_t value;
    weft_instant time;
    sim_site site;
    uint16_t thread;
    int8_t order; /* -1 for what is not an atomic operation */
    bool has_value : 1, stale : 1;
} sim_event;

/* A line of the report that points at code. */
typedef struct {
    const char *what;
    unsigned thread;
    sim_site site;
} sim_clue;

extern struct sim_state {
    sim_plan plan;
    uint64_t random;
    uint32_t generation; /* counts this process's schedules */

    sim_thread *self; /* NULL outside a schedule */
    sim_thread *threads;
    unsigned thread_count;
    sim_thread **runnable;
    unsigned runnable_count;

    uint64_t steps;
    weft_instant began, now;
    weft_instant seen_until; /* every thread sees the stores made by then */
    sim_counts counts;
    bool leaks_allowed;

    sim_event *trace;
    uint64_t event_count;
    sim_verdict verdict;
    sim_thread *culprit;
    char message[256];
    sim_clue clues[4];
    unsigned clue_count;
} sim;

/* SplitMix64. */
static inline uint64_t sim_mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static inline unsigned sim_draw(uint64_t *stream, unsigned bound) {
    *stream += 0x9e3779b97f4a7c15;
    return (unsigned)((sim_mix(*stream) >> 32) * bound >> 32);
}

static inline unsigned sim_below(unsigned bound) {
    return sim_draw(&sim.random, bound);
}

#define SIM_ONE_OF(...)                                                                            \
    ((const unsigned[]){                                                                           \
        __VA_ARGS__}[sim_below(sizeof((unsigned[]){__VA_ARGS__}) / sizeof(unsigned))])

static inline unsigned sim_slot(const sim_thread *thread) {
    return SIM_FIRST_SLOT + thread->id;
}

static inline uint32_t sim_epoch(const sim_thread *thread) {
    return thread->clock.at[sim_slot(thread)];
}

/* What the running thread has done so far happens before whatever later acquires `into`. */
static inline void sim_release(sim_vector *into) {
    sim_vector_join(into, &sim.self->clock);
    sim.self->clock.at[sim_slot(sim.self)]++;
}

static inline void sim_acquire(const sim_vector *from) {
    sim_vector_join(&sim.self->clock, from);
}

/* run.c */
void *sim_map(uintptr_t hint, size_t size);
void *sim_scratch(size_t size); /* zeroed; lasts until the schedule ends */
void sim_add_clue(const char *what, unsigned thread, sim_site site);
_Noreturn void sim_fail(sim_verdict verdict, const char *format, ...) WEFT_PRINTF(2, 3);
_Noreturn void sim_finish(void);

/* context.c */
void *sim_context_make(void *stack_top, void (*entry)(void));
void sim_context_switch(void **save, void *resume);

/* schedule.c. A step lets other threads run first, and then returns its line of the trace. */
void sim_schedule_begin(void);
sim_event *sim_step(const char *what, const void *address, sim_site site);
sim_event *sim_record(const char *what, const void *address, sim_site site);
void sim_block(sim_thread_state state, const void *on, weft_instant deadline);
void sim_unblock(sim_thread *thread);
void sim_unblock_all(sim_thread_state state, const void *on);
void sim_abandon_other_threads(void);

/* strategy.c */
void sim_strategy_begin(void);
void sim_strategy_admit(sim_thread *thread); /* it has become runnable */
sim_thread *sim_strategy_at_step(bool yields);
sim_thread *sim_strategy_pick(void);
const char *sim_strategy_name(void);

/* threads.c */
sim_thread *sim_thread_create(void (*main)(void *arg), void *arg, const char *name);
void sim_check_threads_ended(void);

/* atomics.c */
void sim_atomics_begin(void);
void sim_order_heavy_fence(void);

/* system.c */
void sim_system_begin(void);
bool sim_call_fails(unsigned kind, sim_site site);

/* signals.c */
void sim_catch_signals(void);

/* symbols.c */
void sim_print_site(FILE *out, sim_site site);
void sim_symbols_close(void);

#endif
