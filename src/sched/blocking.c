#include "sched/blocking.h"

#include "base/alarm.h"
#include "sched/bound.h"
#include "sched/sleep.h"

#include <weft/blocking.h>

static void give_up_place(struct weft_station *station) {
    weft_pool *pool = station->pool;
    struct weft_station *host = weft_load(&station->host, RELAXED);
    if (host)
        weft_host_free_seat(host);
    if (host != station) {
        if (weft_fetch_add(&pool->blocked, 1, RELAXED) + 1 >= pool->config.max_threads)
            weft_token_nudge(&pool->stall);
        weft_fetch_add(&pool->holds, 1, RELAXED); /* published by the next line */
        weft_store(&station->blocked, true, RELAXED);
        weft_duties_review_if(pool, weft_activity_add(pool, -WEFT_RUNNING));
    }
    weft_workers_notify_if_work(pool);
}

void weft_block(struct weft_station *station) {
    if (station && (weft_forks_status(&station->forks) & ~(uint32_t)WEFT_FORKS_SHARED))
        weft_forks_share(&station->forks, 0);
    for (; station; station = station->outer) {
        if (station->blocks++ == 0)
            give_up_place(station);
        if (weft_many_are_blocked(station->pool))
            weft_station_hide(station);
    }
}

static void take_place_back(struct weft_station *station, bool has_seat) {
    weft_pool *pool = station->pool;
    struct weft_station *host = weft_load(&station->host, RELAXED);
    if (host && !has_seat)
        weft_fetch_add(&host->members, 1, RELAXED);
    if (host != station) {
        weft_station_show(station);
        weft_store(&station->blocked, false, RELAXED);
        weft_duties_review_if(pool, weft_activity_add(pool, WEFT_RUNNING + WEFT_EPOCH));
        weft_fetch_sub(&pool->holds, 1, RELEASE); /* whoever sees this sees it running */
        weft_fetch_sub(&pool->blocked, 1, RELAXED);
    }
}

static void decline_seat(struct weft_station *station) {
    struct weft_station *host = weft_load(&station->host, RELAXED);
    if (!host)
        return;
    weft_host_free_seat(host);
    weft_workers_notify_if_work(station->pool);
}

void weft_unblock(struct weft_station *station, bool has_seat) {
    for (; station; station = station->outer, has_seat = false) {
        if (--station->blocks == 0)
            take_place_back(station, has_seat);
        else if (has_seat)
            decline_seat(station);
    }
}

uint64_t weft_leave_places(struct weft_station *station) {
    uint64_t places = 0; /* a bit for each pool */
    for (uint64_t bit = 1; station && bit; station = station->outer, bit <<= 1)
        places |= weft_station_leave_place(station) ? bit : 0;
    return places;
}

void weft_take_places(struct weft_station *station, uint64_t places) {
    for (; places; station = station->outer, places >>= 1)
        if (places & 1)
            weft_station_take_place(station);
}

struct weft_section weft_section_begin(void) {
    struct weft_station *station = weft_self()->station;
    struct weft_section section = {weft_leave_places(station)};
    weft_block(station);
    return section;
}

void weft_section_end(struct weft_section section) {
    struct weft_station *station = weft_self()->station;
    weft_unblock(station, false);
    weft_take_places(station, section.places);
}

int weft_blocking(weft_fn fn, void *arg) {
    if (!fn)
        return weft_fail_null("fn");
    struct weft_verdict saved = weft_last_error_take();
    if (weft_on_timer_thread())
        (void)weft_alarms_hand_over();
    struct weft_section section = weft_section_begin();
    struct weft_verdict verdict = weft_last_error_claim_all(fn(arg));
    weft_section_end(section);
    weft_last_error_restore(saved);
    return weft_verdict_return(verdict);
}
