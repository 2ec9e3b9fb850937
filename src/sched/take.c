#include "sched/take.h"

#include "sched/errand.h"
#include "sched/group.h"
#include "sched/task.h"
#include "sched/terms.h"

/* True if that was the last of them. */
static bool take_from_many(struct weft_many *many, unsigned most, struct weft_claim *claim) {
    for (; claim->count < most && many->taken < many->count; many->taken++)
        claim->entries[claim->count++] = weft_task_entry(many->tasks[many->taken], many->taken);
    if (many->taken < many->count)
        return false;
    weft_arena_free(many);
    return true;
}

/* Moves the front slot's tasks to the claim, as far as they fit. */
static inline void take_slot(struct weft_fifo *fifo, const struct weft_slot *slot, uint64_t tag,
                             unsigned most, struct weft_claim *claim) {
    __builtin_prefetch(slot->arg); /* a record, which is in the submitter's cache */
    if (weft_tag_kind(tag) != WEFT_SLOT_MANY)
        claim->entries[claim->count++] = weft_slot_entry(slot, tag);
    else if (!take_from_many(slot->arg, most, claim))
        return;
    weft_fifo_pop(fifo);
}

/* The same for a plain task, and those after it with the same tag, up to `most` in all. A worker
 * has to outrun a submitter, so this loop is kept tight. */
static inline void take_run(struct weft_fifo *fifo, struct weft_slot *slot, uint64_t tag,
                            uint64_t most, struct weft_claim *claim) {
    struct weft_entry *entries = &claim->entries[claim->count];
    uint64_t in_segment = weft_fifo_slots_from_front(fifo);
    uint64_t room = WEFT_MIN(most - claim->count, in_segment);
    unsigned count = 0;
    do {
        entries[count++] = (struct weft_entry){slot->fn, slot->arg, WEFT_NO_DETAIL};
        slot++;
    } while (count < room && weft_load(&slot->tag, ACQUIRE) == tag && slot->fn);
    claim->count += count;
    weft_fifo_pop_many(fifo, count);
}

bool weft_take_queued(weft_group *group, uint64_t newest, unsigned most, struct weft_claim *claim) {
    struct weft_fifo *fifo = &group->fifo;
    weft_claim_begin(claim, &group->set, group->level);
    while (claim->count < most) {
        uint64_t tag;
        struct weft_slot *slot = weft_fifo_front(fifo, &tag);
        if (!slot || weft_tag_stamp(tag) > newest)
            break;
        if (WEFT_LIKELY(slot->fn))
            take_run(fifo, slot, tag, most, claim);
        else
            take_slot(fifo, slot, tag, most, claim);
    }
    weft_group_count_taken(group, claim->count);
    return claim->count > 0;
}

struct weft_entry weft_take_due(weft_group *group, struct weft_terms *terms) {
    weft_list_remove(&group->due, &terms->due_link);
    terms->is_due = false;
    return weft_details_entry(terms->details);
}

bool weft_take_from_group(weft_group *group, uint64_t newest, unsigned most,
                          struct weft_claim *claim) {
    if (WEFT_LIKELY(!group->due.first)) {
        unsigned room = weft_group_room(group);
        return weft_take_queued(group, newest, WEFT_MIN(most, room), claim);
    }
    weft_claim_begin(claim, &group->set, group->level);
    while (claim->count < most && group->due.first)
        claim->entries[claim->count++] =
            weft_take_due(group, WEFT_CONTAINER(group->due.first, struct weft_terms, due_link));
    return true;
}

/* The ticket at the front of the level's queue stands for every task that was submitted to its
 * group before anything else came after it. True if it is spent, and has been removed. */
static bool redeem_ticket(weft_group *group, unsigned most, struct weft_claim *claim) {
    struct weft_fifo *fifo = &group->level->fifo;
    uint64_t end = weft_load(&fifo->head, RELAXED) + 1;
    uint64_t newest = weft_stamp(end, true);
    weft_lock(&group->fifo.lock);
    weft_take_queued(group, newest, most, claim);
    bool spent = weft_group_next_stamp(group) > newest;
    if (spent) {
        /* A submitter that still sees the ticket valid has published, so look once more. */
        weft_store(&group->spent_end, end, SEQ_CST);
        spent = weft_group_next_stamp(group) > newest;
    }
    weft_unlock(&group->fifo.lock);
    if (spent)
        weft_fifo_pop(fifo);
    return spent;
}

/* With the queue's lock held. Returns the group of a ticket that it has spent, if any. */
static weft_group *take_locked(struct weft_level *level, uint64_t before, unsigned most,
                               struct weft_claim *claim) {
    struct weft_fifo *fifo = &level->fifo;
    weft_claim_begin(claim, &level->pool->set, level);
    while (claim->count < most) {
        uint64_t tag;
        struct weft_slot *slot = weft_fifo_front(fifo, &tag);
        uint64_t head = weft_load(&fifo->head, RELAXED);
        if (!slot || head >= before)
            break;
        if (WEFT_LIKELY(slot->fn)) {
            take_run(fifo, slot, tag, claim->count + WEFT_MIN(most - claim->count, before - head),
                     claim);
            continue;
        }
        if (tag != WEFT_SLOT_TICKET) {
            take_slot(fifo, slot, tag, most, claim);
            continue;
        }
        weft_group *group = slot->arg;
        if (claim->count == 0 && redeem_ticket(group, most, claim))
            return group;
        if (claim->count > 0)
            break;
        weft_claim_begin(claim, &level->pool->set, level);
    }
    return NULL;
}

bool weft_take_from_level(struct weft_level *level, uint64_t before, unsigned most,
                          struct weft_claim *claim) {
    weft_group *spent;
    do {
        weft_lock(&level->fifo.lock);
        spent = take_locked(level, before, most, claim);
        weft_unlock(&level->fifo.lock);
        if (spent)
            weft_group_let_go(spent);
    } while (spent && claim->count == 0);
    return claim->count > 0;
}

bool weft_take_from_batches(struct weft_level *level, const struct weft_set *set, unsigned most,
                            struct weft_claim *claim) {
    WEFT_EACH_STATION (station, level->pool)
        if (weft_batch_steal(&weft_lane(station, level)->batch, set, most, claim))
            return true;
    return false;
}

struct weft_shelf *weft_oldest_shelf(struct weft_level *level, unsigned *last, uint64_t *stamp) {
    struct weft_station *oldest = NULL;
    *stamp = WEFT_NO_STAMP;
    WEFT_EACH_STATION (station, level->pool) {
        uint64_t its_stamp = weft_shelf_stamp(&weft_lane(station, level)->shelf);
        bool has_turn = oldest && oldest->number >= *last && station->number < *last;
        if (its_stamp < *stamp || (its_stamp == *stamp && has_turn)) {
            oldest = station;
            *stamp = its_stamp;
        }
    }
    if (!oldest)
        return NULL;
    *last = oldest->number;
    return &weft_lane(oldest, level)->shelf;
}

bool weft_take_oldest(struct weft_level *level, unsigned most, struct weft_claim *claim) {
    for (unsigned last = 0;;) {
        uint64_t stamp;
        struct weft_shelf *shelf = weft_oldest_shelf(level, &last, &stamp);
        if (weft_take_from_batches(level, NULL, most, claim) ||
            weft_take_from_level(level, weft_stamp_position(stamp), most, claim) ||
            (shelf && weft_shelf_take(level, shelf, stamp, most, claim)))
            return true;
        if (!shelf)
            return weft_errands_take(level, claim);
    }
}
