#include "sched/shelf.h"

#include "sched/take.h"
#include "sched/terms.h"
#include "sched/turn.h"

static uint64_t first_item_stamp(const struct weft_shelf *shelf) {
    return shelf->items.least ? shelf->items.least->key : WEFT_NO_STAMP;
}

static uint64_t first_turn_stamp(const struct weft_shelf *shelf) {
    return shelf->first_turn ? shelf->first_turn->stamp : WEFT_NO_STAMP;
}

static void unlock_shelf(struct weft_shelf *shelf) {
    uint64_t stamp = WEFT_MIN(first_item_stamp(shelf), first_turn_stamp(shelf));
    weft_store(&shelf->front, stamp + 1, RELEASE); /* as in weft_fifo_pop */
    weft_unlock(&shelf->lock);
}

static void advertise(struct weft_shelf *shelf, uint64_t stamp) {
    if (stamp < weft_load(&shelf->front, RELAXED) - 1)
        weft_store(&shelf->front, stamp + 1, SEQ_CST); /* pairs with weft_shelf_stamp */
}

static bool turn_is_first(const struct weft_shelf *shelf) {
    const struct weft_shelved_turn *turn = shelf->first_turn;
    const struct weft_heap_node *item = shelf->items.least;
    return turn && (!item || turn->stamp < item->key ||
                    (turn->stamp == item->key && turn->arrival < item->arrival));
}

static weft_group *take_turn(struct weft_shelf *shelf, uint64_t newest) {
    struct weft_shelved_turn *turn = shelf->first_turn;
    if (!turn_is_first(shelf) || turn->stamp > newest)
        return NULL;
    shelf->first_turn = turn->next;
    return WEFT_CONTAINER(turn, weft_group, shelved_turn);
}

weft_group *weft_shelf_pass_turn(struct weft_shelf *shelf, weft_group *group, uint64_t stamp,
                                 const uint64_t *newest) {
    struct weft_shelved_turn *turn = &group->shelved_turn;
    weft_lock(&shelf->lock);
    *turn = (struct weft_shelved_turn){.stamp = stamp, .arrival = shelf->items.arrivals++};
    *(shelf->first_turn ? &shelf->last_turn->next : &shelf->first_turn) = turn;
    shelf->last_turn = turn;
    weft_group *next = newest ? take_turn(shelf, *newest) : NULL;
    if (!next)
        advertise(shelf, stamp);
    unlock_shelf(shelf);
    return next;
}

bool weft_shelf_add(struct weft_shelf *shelf, struct weft_shelved *item, uint64_t stamp) {
    if (weft_load(&item->shelf, SEQ_CST)) /* pairs with the store in take_off */
        return false;
    struct weft_shelf *none = NULL;
    weft_lock(&shelf->lock);
    advertise(shelf,
              stamp); /* first, as other submitters rely on the shelf once the item names it */
    bool added = weft_cas(&item->shelf, &none, shelf, ACQ_REL);
    if (added)
        weft_heap_insert(&shelf->items, &item->node, stamp);
    unlock_shelf(shelf);
    return added;
}

/* A submitter that still sees the item shelved has published, so the caller then looks once more.
 */
static void take_off(struct weft_shelf *shelf, struct weft_shelved *item) {
    weft_heap_remove(&shelf->items, &item->node);
    weft_store(&item->shelf, NULL, SEQ_CST);
}

/* With the group's lock held: the stamp of what it needs a shelf for, or WEFT_NO_STAMP. */
static uint64_t stamp_for_shelf(weft_group *group) {
    bool has_turn = group->max_running && weft_turn_exists(group);
    uint64_t stamp = has_turn ? WEFT_NO_STAMP : weft_group_next_stamp(group);
    if (WEFT_LIKELY(!group->due.first))
        return stamp;
    struct weft_terms *due = WEFT_CONTAINER(group->due.first, struct weft_terms, due_link);
    return WEFT_MIN(stamp, due->due_stamp);
}

/* With both locks held: files the group under its next task, or leaves it off the shelf. */
static void refile(struct weft_shelf *shelf, weft_group *group) {
    uint64_t stamp = stamp_for_shelf(group);
    if (stamp != WEFT_NO_STAMP) {
        weft_heap_remove(&shelf->items, &group->shelved.node);
    } else {
        take_off(shelf, &group->shelved);
        stamp = stamp_for_shelf(group);
        struct weft_shelf *none = NULL;
        if (stamp == WEFT_NO_STAMP || !weft_cas(&group->shelved.shelf, &none, shelf, RELAXED))
            return;
    }
    weft_heap_insert(&shelf->items, &group->shelved.node, stamp);
}

static struct weft_shelved *first_item(struct weft_shelf *shelf) {
    struct weft_heap_node *least = shelf->items.least;
    return least ? WEFT_CONTAINER(least, struct weft_shelved, node) : NULL;
}

/* An owner takes one, and exchanges that for the next. */
static void take_turns(struct weft_shelf *shelf, uint64_t newest, unsigned most,
                       struct weft_claim *claim) {
    struct weft_station *own = weft_own_station(claim->set->pool);
    if (own && shelf == &weft_lane(own, claim->level)->shelf)
        most = 1;
    for (weft_group *group; claim->count < most && (group = take_turn(shelf, newest));)
        claim->entries[claim->count++] = weft_turn_entry(group);
}

bool weft_shelf_take(struct weft_level *level, struct weft_shelf *shelf, uint64_t newest,
                     unsigned most, struct weft_claim *claim) {
    weft_claim_begin(claim, &level->pool->set, level);
    weft_lock(&shelf->lock);
    struct weft_shelved *item = first_item(shelf);
    if (turn_is_first(shelf)) {
        take_turns(shelf, newest, most, claim);
    } else if (item && !item->details) {
        weft_group *group = WEFT_CONTAINER(item, weft_group, shelved);
        weft_lock(&group->fifo.lock);
        if (WEFT_LIKELY(!group->max_running))
            weft_take_from_group(group, newest, most, claim);
        else if (group->due.first)
            weft_take_from_group(group, newest, 1, claim);
        else
            claim->count = weft_turn_create(group, claim->entries);
        refile(shelf, group);
        weft_unlock(&group->fifo.lock);
    } else {
        for (; item && item->details && item->node.key <= newest && claim->count < most;
             item = first_item(shelf)) {
            claim->entries[claim->count++] = weft_details_entry(item->details);
            take_off(shelf, item);
        }
    }
    unlock_shelf(shelf);
    return claim->count > 0;
}

bool weft_shelf_withdraw(struct weft_shelved *item) {
    struct weft_shelf *shelf = weft_load(&item->shelf, ACQUIRE);
    if (!shelf)
        return false;
    weft_lock(&shelf->lock);
    bool is_there = weft_load(&item->shelf, RELAXED) == shelf;
    if (is_there)
        take_off(shelf, item);
    unlock_shelf(shelf);
    return is_there;
}

bool weft_shelf_take_one(weft_group *group, struct weft_claim *claim) {
    struct weft_shelf *shelf = weft_load(&group->shelved.shelf, ACQUIRE);
    if (!shelf && !claim)
        return false;
    if (shelf)
        weft_lock(&shelf->lock);
    weft_lock(&group->fifo.lock);
    bool took = claim && weft_take_from_group(group, WEFT_NO_STAMP, 1, claim);
    if (shelf && weft_load(&group->shelved.shelf, RELAXED) == shelf &&
        stamp_for_shelf(group) == WEFT_NO_STAMP)
        refile(shelf, group);
    weft_unlock(&group->fifo.lock);
    if (shelf)
        unlock_shelf(shelf);
    return took;
}
