/* Atomics by the C++20 rules. Memory holds each atomic's newest value, and a history holds the
 * last few. Stores take effect in the order they run, which also serves as the single order of
 * seq_cst operations. A load may return an older store unless a newer one
 *
 *   - was written or read by something that happens before the load (coherence),
 *   - was written or read by a seq_cst operation, and the load is seq_cst too,
 *   - was written or read before a fence that pairs with a later one before the load, or
 *   - is old enough to have reached every thread.
 *
 * An update always reads the newest store, and carries on its release sequence. */
#include "shadow.h"

#define HISTORY 8
#define WITNESSES 4

/* Below the millisecond after which the library counts on seeing an unfenced store. */
#define LONGEST_DELAY WEFT_MS(0.5)

typedef struct {
    uint64_t value;
    weft_instant time;
    sim_vector released;
    /* Its writer and its readers, but for those that come after one already here. */
    struct {
        uint32_t slot, epoch;
    } witnesses[WITNESSES];
    unsigned witness_count;
} store;

typedef struct sim_history {
    size_t size;
    /* Stores are numbered, and each has a place in the ring. */
    uint64_t newest, oldest, oldest_for_seq_cst;
    store ring[HISTORY];
} history;

/* All that came before the light fences, and the heavy ones, up to one heavy fence. */
typedef struct {
    sim_vector before_light, before_heavy;
} fence;

static fence **fences; /* from 1 */
static uint32_t fence_count, fence_room;
static sim_vector before_light_fences;
static unsigned stale_in_16;

void sim_atomics_begin(void) {
    stale_in_16 = SIM_ONE_OF(0, 1, 2, 4, 8, 8, 12, 14);
}

/* ---- Fences. A pair makes stores visible but orders no plain memory: the library must satisfy
 * ThreadSanitizer, which knows nothing of them. ---- */

void weft_sim_light_fence(void) {
    sim_release(&before_light_fences);
    sim.self->clock.at[SIM_AT_LIGHT] = fence_count;
}

void sim_order_heavy_fence(void) {
    if (fence_count + 1 >= fence_room) {
        fence_room = 2 * fence_room + 8;
        fence **larger = sim_scratch(fence_room * sizeof(fence *));
        for (uint32_t i = 1; i <= fence_count; i++)
            larger[i] = fences[i];
        fences = larger;
    }
    fence *latest = sim_scratch(sizeof *latest);
    sim_vector_join(&latest->before_light, &before_light_fences);
    if (fence_count)
        sim_vector_join(&latest->before_heavy, &fences[fence_count]->before_heavy);
    sim_release(&latest->before_heavy);
    fences[++fence_count] = latest;
    sim.self->clock.at[SIM_AT_HEAVY] = fence_count;
    sim.self->clock.at[SIM_AT_LIGHT] = fence_count; /* it does all that a light one does */
}

/* ---- Histories ---- */

static store *store_at(history *of, uint64_t number) {
    return &of->ring[number % HISTORY];
}

static bool witnessed_by(const store *seen, const sim_vector *clock) {
    for (unsigned i = 0; i < seen->witness_count; i++)
        if (seen->witnesses[i].epoch <= sim_vector_get(clock, seen->witnesses[i].slot))
            return true;
    return false;
}

static bool hides_older_stores(const store *newer) {
    const sim_vector *clock = &sim.self->clock;
    uint32_t heavy = clock->at[SIM_AT_HEAVY];
    uint32_t light = clock->at[SIM_AT_LIGHT];
    return newer->time <= sim.seen_until || newer->time <= sim.now - LONGEST_DELAY ||
           witnessed_by(newer, clock) ||
           (heavy && witnessed_by(newer, &fences[heavy]->before_light)) ||
           (light && witnessed_by(newer, &fences[light]->before_heavy));
}

static void witness(history *of, uint64_t number, int order) {
    if (order == __ATOMIC_SEQ_CST && of->oldest_for_seq_cst < number)
        of->oldest_for_seq_cst = number;
    store *seen = store_at(of, number);
    if (number <= of->oldest || witnessed_by(seen, &sim.self->clock))
        return;
    if (seen->witness_count == WITNESSES) {
        of->oldest = number; /* showing it to everyone is always legal */
        return;
    }
    seen->witnesses[seen->witness_count].slot = sim_slot(sim.self);
    seen->witnesses[seen->witness_count++].epoch = sim_epoch(sim.self);
}

static uint64_t peek(const void *address, size_t size) {
    return size == 4 ? *(const uint32_t *)address : *(const uint64_t *)address;
}

static void poke(void *address, size_t size, uint64_t value) {
    if (size == 4)
        *(uint32_t *)address = (uint32_t)value;
    else
        *(uint64_t *)address = value;
}

static history *history_of(const void *address, size_t size, unsigned kind, sim_site site) {
    uintptr_t at = (uintptr_t)address;
    uint64_t value = peek(address, size); /* first, so that a wild pointer is a crash */
    sim_cell *cell = NULL;
    if ((size == 4 || size == 8) && at % size == 0)
        cell = sim_touch(at, size, kind | SIM_ATOMIC, site);
    if (!cell)
        sim_fail(SIM_MISUSE, "an atomic must be 4 or 8 aligned bytes that the simulator checks");

    history **place = &cell->history[at % SIM_GRANULE / 4];
    if (!*place)
        *place = sim_scratch(sizeof **place);
    history *found = *place;
    uint8_t bytes = sim_bytes(at, size);
    store *newest = store_at(found, found->newest);

    /* A plain write begins a new atomic. Only a changed value shows one that libc made. */
    if ((cell->atomic_bytes & bytes) != bytes || found->size != size || newest->value != value) {
        cell->atomic_bytes |= bytes;
        found->size = size;
        found->oldest = found->newest;
        newest->value = value;
        newest->released.length = 0;
    }
    return found;
}

static uint64_t choose_store(history *of, int order) {
    uint64_t limit = of->oldest;
    if (order == __ATOMIC_SEQ_CST && limit < of->oldest_for_seq_cst)
        limit = of->oldest_for_seq_cst;
    uint64_t oldest = of->newest;
    while (oldest > limit && !hides_older_stores(store_at(of, oldest)))
        oldest--;
    if (oldest == of->newest || sim_below(16) >= stale_in_16)
        return of->newest;
    return oldest + sim_below((unsigned)(of->newest - oldest));
}

static uint64_t read_store(history *of, uint64_t number, int order) {
    store *seen = store_at(of, number);
    if (order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE)
        sim_acquire(&seen->released);
    witness(of, number, order);
    return seen->value;
}

static uint64_t add_store(history *to, void *address, uint64_t value, int order, bool is_update) {
    const store *previous = store_at(to, to->newest);
    store *added = store_at(to, ++to->newest);
    if (to->newest - to->oldest == HISTORY)
        to->oldest++;
    poke(address, to->size, value);
    added->value = peek(address, to->size);
    added->time = sim.now;
    added->witness_count = 0;
    added->released.length = 0;
    witness(to, to->newest, order);
    if (is_update)
        sim_vector_join(&added->released, &previous->released);
    if (order != __ATOMIC_RELAXED && order != __ATOMIC_ACQUIRE)
        sim_release(&added->released);
    return added->value;
}

/* ---- The operations ---- */

static uint64_t traced(sim_event *event, int order, uint64_t value) {
    event->order = (int8_t)order;
    event->has_value = true;
    event->value = value;
    return value;
}

uint64_t weft_sim_load(const void *address, size_t size, int order) {
    sim_event *event = sim_step("load", address, SIM_CALLER);
    history *past = history_of(address, size, SIM_READ, SIM_CALLER);
    uint64_t number = choose_store(past, order);
    event->stale = number != past->newest;
    return traced(event, order, read_store(past, number, order));
}

void weft_sim_store(void *address, size_t size, uint64_t desired, int order) {
    sim_event *event = sim_step("store", address, SIM_CALLER);
    history *past = history_of(address, size, SIM_WRITE, SIM_CALLER);
    traced(event, order, add_store(past, address, desired, order, false));
}

uint64_t weft_sim_update(void *address, size_t size, weft_sim_operator how, uint64_t operand,
                         int order) {
    static const char *const names[] = {"exchange", "add", "or", "and"};
    sim_event *event = sim_step(names[how], address, SIM_CALLER);
    history *past = history_of(address, size, SIM_WRITE, SIM_CALLER);
    uint64_t old = read_store(past, past->newest, order);
    const uint64_t results[] = {operand, old + operand, old | operand, old & operand};
    traced(event, order, add_store(past, address, results[how], order, true));
    return old;
}

/* One that fails is only a load, so it can fail on a stale value. */
bool weft_sim_cas(void *address, size_t size, void *expected, uint64_t desired, int order) {
    sim_touch_range(expected, size, SIM_READ, SIM_CALLER);
    uint64_t wanted = peek(expected, size);
    sim_event *event = sim_step("cas", address, SIM_CALLER);
    history *past = history_of(address, size, SIM_READ, SIM_CALLER);
    uint64_t number = choose_store(past, order);
    if (store_at(past, number)->value == wanted)
        number = past->newest;
    uint64_t found = read_store(past, number, order);
    if (found == wanted) {
        sim_touch((uintptr_t)address, size, SIM_WRITE | SIM_ATOMIC, SIM_CALLER);
        traced(event, order, add_store(past, address, desired, order, true));
        return true;
    }
    event->what = "failed cas";
    event->stale = number != past->newest;
    sim_touch_range(expected, size, SIM_WRITE, SIM_CALLER);
    poke(expected, size, traced(event, order, found));
    return false;
}
