#include "sched/shelf.h"

#include "sched/group.h"
#include "sched/take.h"

static void unlock_shelf(struct weft_shelf *shelf) {
    uint64_t front = shelf->groups.least ? shelf->groups.least->key + 1 : 0;
    weft_store(&shelf->front, front, RELEASE); /* as in weft_fifo_pop */
    weft_unlock(&shelf->lock);
}

void weft_shelf_add(struct weft_shelf *shelf, weft_group *group, uint64_t stamp) {
    if (weft_load(&group->shelf, SEQ_CST)) /* pairs with the store in refile */
        return;
    struct weft_shelf *none = NULL;
    weft_lock(&shelf->lock);
    /* First, since other submitters rely on this shelf as soon as the group names it. */
    if (stamp < weft_load(&shelf->front, RELAXED) - 1)
        weft_store(&shelf->front, stamp + 1, SEQ_CST); /* pairs with weft_shelf_stamp */
    if (weft_cas(&group->shelf, &none, shelf, ACQ_REL))
        weft_heap_insert(&shelf->groups, &group->on_shelf, stamp);
    unlock_shelf(shelf);
}

/* With both locks held: files the group under its next task, or leaves it off the shelf. */
static void refile(struct weft_shelf *shelf, weft_group *group) {
    weft_heap_remove(&shelf->groups, &group->on_shelf);
    uint64_t stamp = weft_group_next_stamp(group);
    if (stamp == WEFT_NO_STAMP) {
        /* A submitter that still sees the group shelved has published, so look once more. */
        weft_store(&group->shelf, NULL, SEQ_CST);
        stamp = weft_group_next_stamp(group);
        struct weft_shelf *none = NULL;
        if (stamp == WEFT_NO_STAMP || !weft_cas(&group->shelf, &none, shelf, RELAXED))
            return;
    }
    weft_heap_insert(&shelf->groups, &group->on_shelf, stamp);
}

bool weft_shelf_take(struct weft_shelf *shelf, uint64_t newest, unsigned most,
                     struct weft_claim *claim) {
    bool took = false;
    weft_lock(&shelf->lock);
    if (shelf->groups.least) {
        weft_group *group = WEFT_CONTAINER(shelf->groups.least, weft_group, on_shelf);
        weft_lock(&group->set.fifo.lock);
        took = weft_take_from_group(group, newest, most, claim);
        refile(shelf, group);
        weft_unlock(&group->set.fifo.lock);
    }
    unlock_shelf(shelf);
    return took;
}

bool weft_shelf_take_one(weft_group *group, struct weft_claim *claim) {
    struct weft_shelf *shelf = weft_load(&group->shelf, ACQUIRE);
    if (!shelf && !claim)
        return false;
    if (shelf)
        weft_lock(&shelf->lock);
    weft_lock(&group->set.fifo.lock);
    bool took = claim && weft_take_from_group(group, WEFT_NO_STAMP, 1, claim);
    if (shelf && weft_load(&group->shelf, RELAXED) == shelf &&
        weft_group_next_stamp(group) == WEFT_NO_STAMP)
        refile(shelf, group);
    weft_unlock(&group->set.fifo.lock);
    if (shelf)
        unlock_shelf(shelf);
    return took;
}
