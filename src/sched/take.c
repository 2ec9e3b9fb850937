#include "sched/take.h"

#include "sched/group.h"
#include "sched/task.h"

/* True if that was the last of them. */
static bool take_from_many(struct weft_many *many, unsigned most, struct weft_claim *claim) {
    for (; claim->count < most && many->taken < many->count; many->taken++) {
        const weft_task *task = &many->tasks[many->taken];
        claim->entries[claim->count++] =
            (struct weft_entry){task->fn, task->arg, WEFT_FIRST_INDEX + many->taken};
    }
    if (many->taken < many->count)
        return false;
    weft_arena_free(many);
    return true;
}

/* Moves the front slot's tasks to the claim, as far as they fit. */
static inline void take_slot(struct weft_fifo *fifo, const struct weft_slot *slot, uint64_t tag,
                             unsigned most, struct weft_claim *claim) {
    enum weft_slot_kind kind = weft_tag_kind(tag);
    if (WEFT_LIKELY(kind != WEFT_SLOT_MANY))
        claim->entries[claim->count++] = (struct weft_entry){
            slot->fn, slot->arg, kind == WEFT_SLOT_PLAIN ? 0 : WEFT_HAS_DETAILS};
    else if (!take_from_many(slot->arg, most, claim))
        return;
    weft_fifo_pop(fifo);
}

bool weft_take_from_group(weft_group *group, uint64_t newest, unsigned most,
                          struct weft_claim *claim) {
    struct weft_fifo *fifo = &group->set.fifo;
    claim->set = &group->set;
    claim->count = 0;
    while (claim->count < most) {
        uint64_t tag;
        struct weft_slot *slot = weft_fifo_front(fifo, &tag);
        if (!slot || weft_tag_stamp(tag) > newest)
            break;
        take_slot(fifo, slot, tag, most, claim);
    }
    weft_group_count_taken(group, claim->count);
    return claim->count > 0;
}

uint64_t weft_group_next_stamp(weft_group *group) {
    uint64_t tag;
    return weft_fifo_front(&group->set.fifo, &tag) ? weft_tag_stamp(tag) : WEFT_NO_STAMP;
}

/* The ticket at the front of the pool's queue stands for every task that was submitted to its
 * group before anything else came after it. */
static void redeem_ticket(weft_pool *pool, weft_group *group, unsigned most,
                          struct weft_claim *claim) {
    uint64_t end = weft_load(&pool->set.fifo.head, RELAXED) + 1;
    uint64_t newest = weft_stamp(end, true);
    weft_lock(&group->set.fifo.lock);
    weft_take_from_group(group, newest, most, claim);
    bool spent = weft_group_next_stamp(group) > newest;
    if (spent) {
        /* A submitter that still sees the ticket valid has published, so look once more. */
        weft_store(&group->spent_end, end, SEQ_CST);
        spent = weft_group_next_stamp(group) > newest;
    }
    weft_unlock(&group->set.fifo.lock);
    if (spent) {
        weft_fifo_pop(&pool->set.fifo);
        weft_group_release(group);
    }
}

bool weft_take_from_pool(weft_pool *pool, uint64_t before, unsigned most,
                         struct weft_claim *claim) {
    struct weft_fifo *fifo = &pool->set.fifo;
    claim->count = 0;
    weft_lock(&fifo->lock);
    while (claim->count < most) {
        uint64_t tag;
        struct weft_slot *slot = weft_fifo_front(fifo, &tag);
        if (!slot || weft_load(&fifo->head, RELAXED) >= before)
            break;
        if (WEFT_LIKELY(tag != WEFT_SLOT_TICKET)) {
            claim->set = &pool->set;
            take_slot(fifo, slot, tag, most, claim);
            continue;
        }
        if (claim->count == 0)
            redeem_ticket(pool, slot->arg, most, claim);
        if (claim->count > 0)
            break;
    }
    weft_unlock(&fifo->lock);
    return claim->count > 0;
}

bool weft_take_from_batches(weft_pool *pool, const struct weft_set *set, unsigned most,
                            struct weft_claim *claim) {
    WEFT_EACH_STATION (station, pool)
        if (weft_batch_steal(&station->batch, set, most, claim))
            return true;
    return false;
}
