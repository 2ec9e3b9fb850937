/* Scans of a pool's stations, while stations are taken, mothballed and taken again. */
#include "kit.h"

#include "sched/activity.h"

static weft_pool *pool;

static struct weft_station *take_station(enum weft_occupant occupant) {
    weft_lock(&pool->lock);
    struct weft_station *station = weft_station_take(pool, occupant);
    weft_unlock(&pool->lock);
    return station;
}

static void mothball(struct weft_station *station) {
    weft_station_vacate(station);
    weft_lock(&pool->lock);
    weft_stations_shrink(pool);
    weft_unlock(&pool->lock);
}

/* By seed, the guest's station is the top one or is reached through another. */
static struct weft_station *new_pool_with_a_guest(void) {
    pool = NEW_POOL(0);
    (void)take_station(WEFT_WORKER);
    struct weft_station *station = take_station(WEFT_GUEST);
    if (sim_random(2))
        (void)take_station(WEFT_WORKER);
    return station;
}

static bool written; /* plain, so a read that nothing orders is a race */

static void leave_and_be_replaced(void *station) {
    written = true;
    mothball(station);
    if (sim_random(2))
        SIM_CHECK(take_station(WEFT_WORKER) == station);
}

static void look_for_guests(void *arg) {
    (void)arg;
    SIM_CHECK(weft_pool_has_guests(pool) || written);
}

SCENARIO(scan_that_finds_no_guest_sees_its_work, .cost = 2) {
    race(look_for_guests, NULL, leave_and_be_replaced, new_pool_with_a_guest(), 5);
    OK(weft_pool_destroy(pool));
}

/* A guest looks for a searcher after its first fork, and a searcher that stops looks for jobs. */
static weft_atomic_u32 stopped_searching;

static void take_station_and_look(void *saw_stop) {
    (void)take_station(WEFT_GUEST);
    *(bool *)saw_stop = weft_load(&stopped_searching, SEQ_CST);
}

SCENARIO(new_station_or_last_searcher_is_seen, .cost = 4) {
    bool saw_stop;
    struct weft_station *station = new_pool_with_a_guest();
    mothball(station);
    sim_thread *guest = sim_spawn(take_station_and_look, &saw_stop);
    dawdle();
    weft_store(&stopped_searching, true, SEQ_CST);
    bool saw_station = weft_pool_has_guests(pool);
    sim_join(guest);
    SIM_CHECK(saw_stop || saw_station);
    weft_station_vacate(station);
    OK(weft_pool_destroy(pool));
}

static int stage;

static void scan_slowly_for(void *wanted) {
    bool found = false;
    WEFT_EACH_STATION (station, pool) {
        found |= station == wanted;
        sim_tally(&stage, 1);
        await_tally(&stage, 2);
    }
    SIM_CHECK(found);
}

/* The scan stands on the top station, and is then led through one whose old link skips `low`. */
SCENARIO(scan_misses_no_station_that_stays, .cost = 4) {
    pool = NEW_POOL(0);
    (void)take_station(WEFT_WORKER);
    struct weft_station *low = take_station(WEFT_WORKER);
    struct weft_station *middle = take_station(WEFT_WORKER);
    struct weft_station *top = take_station(WEFT_WORKER);
    mothball(low);
    mothball(middle);
    SIM_CHECK(take_station(WEFT_WORKER) == low);

    sim_thread *scanner = sim_spawn(scan_slowly_for, low);
    await_tally(&stage, 1);
    mothball(top);
    SIM_CHECK(take_station(WEFT_WORKER) == middle);
    SIM_CHECK(take_station(WEFT_WORKER) == top);
    sim_tally(&stage, 1);
    sim_join(scanner);
    OK(weft_pool_destroy(pool));
}
