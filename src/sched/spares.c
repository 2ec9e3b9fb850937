#include "sched/spares.h"

/* The simulator keeps none, as reuse would hide a use after free from it. */
enum { BUNDLE = 32, MOST_IN_POOL = WEFT_TUNED(1024, 0) };

struct weft_spare {
    struct weft_spare *next;
    size_t size;
};

static unsigned count_of(struct weft_spares *spares) {
    return weft_load(&spares->count, RELAXED);
}

static void *pop(struct weft_spares *spares) {
    struct weft_spare *spare = spares->first;
    if (!spare)
        return NULL;
    spares->first = spare->next;
    weft_store(&spares->count, count_of(spares) - 1, RELAXED);
    weft_os_unpoison(spare, spare->size);
    return spare;
}

static void free_all(struct weft_spares *spares) {
    for (struct weft_spare *spare; (spare = pop(spares));)
        weft_os_free(spare, spare->size);
}

static void move_all(struct weft_spares *to, struct weft_spares *from) {
    if (!from->first)
        return;
    if (!to->first)
        to->last = from->last;
    from->last->next = to->first;
    to->first = from->first;
    from->first = NULL;
    weft_store(&to->count, count_of(to) + count_of(from), RELAXED);
    weft_store(&from->count, 0, RELAXED);
}

static struct weft_station *workers_station(const weft_pool *pool) {
    struct weft_station *station = weft_own_station(pool);
    return station && !weft_station_is_guest(station) ? station : NULL;
}

void *weft_spare_take(weft_pool *pool, size_t size) {
    struct weft_station *station = workers_station(pool);
    void *block = station ? pop(&station->spares) : NULL;
    if (!block && count_of(&pool->spares) > 0 && weft_try_lock(&pool->spares_lock)) {
        block = pop(&pool->spares);
        weft_unlock(&pool->spares_lock);
    }
    return block ? block : weft_os_alloc(size);
}

static void hand_over(struct weft_station *station) {
    weft_pool *pool = station->pool;
    if (count_of(&pool->spares) + BUNDLE > MOST_IN_POOL) {
        free_all(&station->spares);
    } else if (weft_try_lock(&pool->spares_lock)) {
        move_all(&pool->spares, &station->spares);
        weft_unlock(&pool->spares_lock);
    }
}

void weft_spare_give(const weft_pool *pool, void *block, size_t size) {
    struct weft_station *station = MOST_IN_POOL > 0 ? workers_station(pool) : NULL;
    if (!station) {
        weft_os_free(block, size);
        return;
    }
    struct weft_spares *own = &station->spares;
    if (count_of(own) >= BUNDLE)
        hand_over(station);
    struct weft_spare *spare = block;
    *spare = (struct weft_spare){own->first, size};
    weft_os_poison(spare + 1, size - sizeof *spare);
    if (!own->first)
        own->last = spare;
    own->first = spare;
    weft_store(&own->count, count_of(own) + 1, RELAXED);
}

void weft_spares_free(struct weft_station *station) {
    weft_pool *pool = station->pool;
    if (count_of(&pool->spares) > 0) {
        weft_lock(&pool->spares_lock);
        move_all(&station->spares, &pool->spares);
        weft_unlock(&pool->spares_lock);
    }
    free_all(&station->spares);
}
