/* A task's wait for a future: finding the tasks that it needs, and running them. See futures.md. */
#include "flow/future.h"
#include "sched/errand.h"
#include "sched/wait.h"
#include "sched/workers.h"

/* A place in at most one list at a time. Zero is in none. */
struct place {
    struct weft_link link;
    struct weft_list *list;
};

/* An unready future that the wait needs. It has a keep. */
struct need {
    struct quest *quest;
    weft_future *future;
    size_t needers;
    struct weft_link in_future; /* under the future's lock */
    struct place in_news;       /* under the quest's lock */
    struct place in_line;       /* among the runnable, or in a lane */
    struct lane *lane;
    bool has_choice;
    union input {
        weft_future *future; /* only while it is being expanded */
        struct need *need;
    } * inputs; /* one for each edge, or NULL; an input that is ready has a NULL need */
};

/* The needs that are held up in one group. If the first cannot be helped, nor can the rest, so one
 * watch and one attempt do for them all. */
struct lane {
    struct weft_watch watch;
    struct quest *quest;
    struct weft_link link;
    struct weft_list needs;
};

struct quest {
    struct need goal; /* here, so that a wait for a plain task needs no memory */
    struct lane first_lane;
    struct weft_list runnable, lanes;
    bool helps;
    size_t choices; /* needs that are an `any` which needs no input in particular */
    bool is_stuck;  /* there are some, and nobody else can run their inputs */
    bool gambles;   /* it counts all those inputs as needed */
    int code;       /* why it cannot go on */
    struct weft_watch stall_watch;
    bool heeds_stall;

    struct weft_event stirred;
    struct weft_lock lock;
    struct weft_list news;    /* the needs to look at again */
    weft_atomic_u32 has_news; /* written under the lock */
};

static void leave(struct place *place) {
    if (place->list)
        weft_list_remove(place->list, &place->link);
    place->list = NULL;
}

static void enter(struct place *place, struct weft_list *list) {
    if (!place->list) {
        weft_list_append(list, &place->link);
        place->list = list;
    }
}

static struct need *first_in_line(const struct weft_list *list) {
    return list->first ? WEFT_CONTAINER(list->first, struct need, in_line.link) : NULL;
}

/* ---- News ---- */

static void stir(struct need *need) {
    struct quest *quest = need->quest;
    weft_lock(&quest->lock);
    enter(&need->in_news, &quest->news);
    weft_store(&quest->has_news, true, RELAXED);
    weft_unlock(&quest->lock);
    weft_event_signal(&quest->stirred);
}

void weft_future_stir_needs(weft_future *future) {
    for (struct weft_link *link = future->needs.first; link; link = link->next)
        stir(WEFT_CONTAINER(link, struct need, in_future));
}

static void group_nudged(struct weft_watch *watch) {
    weft_event_signal(&((struct lane *)watch)->quest->stirred);
}

static struct need *take_news(struct quest *quest) {
    weft_lock(&quest->lock);
    struct weft_link *link = quest->news.first;
    struct need *need = link ? WEFT_CONTAINER(link, struct need, in_news.link) : NULL;
    if (need)
        leave(&need->in_news);
    else
        weft_store(&quest->has_news, false, RELAXED);
    weft_unlock(&quest->lock);
    return need;
}

/* ---- Lanes ---- */

static struct lane *lane_for(struct quest *quest, struct weft_token *token) {
    for (struct weft_link *link = quest->lanes.first; link; link = link->next)
        if (WEFT_CONTAINER(link, struct lane, link)->watch.token == token)
            return WEFT_CONTAINER(link, struct lane, link);
    struct lane *lane = quest->first_lane.quest ? weft_os_alloc(sizeof *lane) : &quest->first_lane;
    if (!lane)
        return NULL;
    *lane = (struct lane){.watch.notify = group_nudged, .quest = quest};
    weft_list_append(&quest->lanes, &lane->link);
    weft_token_watch(token, &lane->watch);
    return lane;
}

static void join_lane(struct need *need) {
    need->lane = lane_for(need->quest, &need->future->solo->set->token);
    if (need->lane)
        enter(&need->in_line, &need->lane->needs);
    else
        need->quest->code = WEFT_ENOMEM;
}

static void leave_line(struct need *need) {
    struct lane *lane = need->lane;
    leave(&need->in_line);
    need->lane = NULL;
    if (!lane || lane->needs.first)
        return;
    weft_token_unwatch(&lane->watch);
    weft_list_remove(&need->quest->lanes, &lane->link);
    if (lane == &need->quest->first_lane)
        lane->quest = NULL;
    else
        weft_os_free(lane, sizeof *lane);
}

/* ---- Needs ---- */

/* Takes over a keep. False, having let it go, if the future is ready. */
static bool attach(struct need *need) {
    weft_future *future = need->future;
    weft_lock(&future->lock);
    bool is_pending = weft_future_pin(future, 0);
    if (is_pending)
        weft_list_append(&future->needs, &need->in_future);
    weft_unlock(&future->lock);
    if (is_pending)
        stir(need);
    else
        weft_future_let_go(future, 1);
    return is_pending;
}

static struct need *find_need(struct quest *quest, weft_future *future) {
    struct need *found = NULL;
    weft_lock(&future->lock);
    for (struct weft_link *link = future->needs.first; link && !found; link = link->next)
        if (WEFT_CONTAINER(link, struct need, in_future)->quest == quest)
            found = WEFT_CONTAINER(link, struct need, in_future);
    weft_unlock(&future->lock);
    return found;
}

/* Takes over a keep. NULL if the future is ready, or memory is lacking. */
static struct need *add_need(struct quest *quest, weft_future *future) {
    struct need *need = find_need(quest, future);
    if (need) {
        need->needers++;
        weft_future_let_go(future, 1);
        return need;
    }
    need = weft_os_alloc(sizeof *need);
    if (!need) {
        quest->code = WEFT_ENOMEM;
        weft_future_let_go(future, 1);
        return NULL;
    }
    *need = (struct need){.quest = quest, .future = future, .needers = 1};
    if (attach(need))
        return need;
    weft_os_free(need, sizeof *need);
    return NULL;
}

static void drop_inputs(struct need *need) {
    size_t count = need->future->edge_count;
    for (size_t i = 0; need->inputs && i < count; i++) {
        struct need *input = need->inputs[i].need;
        if (input && --input->needers == 0)
            stir(input);
    }
    weft_os_free(need->inputs, count * sizeof *need->inputs);
    need->inputs = NULL;
}

static void expand(struct need *need) {
    weft_future *future = need->future;
    size_t count = future->edge_count;
    union input *inputs = weft_os_alloc(count * sizeof *inputs);
    if (!inputs) {
        need->quest->code = WEFT_ENOMEM;
        return;
    }
    weft_lock(&future->lock);
    bool has_inputs = !future->is_decided;
    for (size_t i = 0; has_inputs && i < count; i++)
        weft_future_keep(inputs[i].future = future->edges[i].input);
    weft_unlock(&future->lock);
    for (size_t i = 0; i < count; i++)
        inputs[i].need = has_inputs ? add_need(need->quest, inputs[i].future) : NULL;
    need->inputs = inputs;
}

static void retire(struct need *need) {
    struct quest *quest = need->quest;
    weft_future *future = need->future;
    drop_inputs(need);
    leave_line(need);
    quest->choices -= need->has_choice;
    weft_lock(&future->lock);
    weft_list_remove(&future->needs, &need->in_future);
    weft_unlock(&future->lock);
    weft_lock(&quest->lock);
    leave(&need->in_news);
    weft_unlock(&quest->lock);
    if (need != &quest->goal)
        weft_os_free(need, sizeof *need);
    weft_future_let_go(future, 1);
}

static void review(struct need *need) {
    struct quest *quest = need->quest;
    weft_future *future = need->future;
    weft_lock(&future->lock);
    bool is_ready = weft_load(&future->state, RELAXED) & WEFT_FUTURE_READY;
    bool is_decided = future->is_decided;
    bool has_choice = future->has_choice && !is_decided && !quest->gambles;
    weft_unlock(&future->lock);

    quest->choices = quest->choices - need->has_choice + has_choice;
    need->has_choice = has_choice;
    if (is_decided) {
        drop_inputs(need);
        leave_line(need);
        if (future->solo && !is_ready)
            enter(&need->in_line, &quest->runnable);
    } else if (!has_choice && !need->inputs && future->edge_count > 0) {
        expand(need);
    }
}

/* False if there was none. */
static bool read_news(struct quest *quest) {
    bool had_news = false;
    for (struct need *need; (need = take_news(quest)); had_news = true) {
        if (need->needers == 0)
            retire(need);
        else if (quest->code == 0)
            review(need);
    }
    return had_news;
}

/* ---- Helping ---- */

/* Whether no thread but the caller could run its pool's tasks. */
static bool is_last_resort(void) {
    weft_pool *pool = weft_self()->station->pool;
    if (weft_errands_are_held_at_cap(pool)) /* their threads may all be waiting for the caller */
        return true;
    unsigned most = pool->config.max_threads;
    if (weft_load(&pool->shortage, RELAXED) == WEFT_THREAD_REFUSED) { /* a waiter polls then */
        weft_lock(&pool->lock);
        most = pool->workers - pool->starting;
        weft_unlock(&pool->lock);
    }
    bool is_uncounted = weft_self()->employer == pool && !weft_is_in_section();
    return weft_load(&pool->blocked, RELAXED) + is_uncounted >= most;
}

static void pool_stalled(struct weft_watch *watch) {
    weft_event_signal(&WEFT_CONTAINER(watch, struct quest, stall_watch)->stirred);
}

/* A waiter that is not the last resort may become that as it blocks, or while it sleeps. */
static void heed_stall(struct quest *quest, bool heeds) {
    if (heeds && !quest->heeds_stall)
        weft_token_watch(&weft_self()->station->pool->stall, &quest->stall_watch);
    else if (!heeds && quest->heeds_stall)
        weft_token_unwatch(&quest->stall_watch);
    quest->heeds_stall = heeds;
}

/* Runs a task for it, or else leaves it until there is news of it or of its group. */
static void help_or_set_aside(struct need *need) {
    struct quest *quest = need->quest;
    struct weft_solo *solo = need->future->solo;
    bool may_help = quest->helps && weft_wait_may_help(need->future->pool);
    if (may_help && weft_solo_help(solo, true))
        return;
    leave(&need->in_line);
    if (!quest->gambles && weft_solo_includes_caller(solo))
        quest->code = WEFT_EDEADLOCK;
    else if (may_help && weft_solo_is_held_up(solo))
        join_lane(need);
}

/* Turns to tasks that may not be needed, if nobody else can run them. */
static bool act_as_last_resort(struct quest *quest) {
    bool relies_on_others = quest->choices > 0 || quest->lanes.first;
    heed_stall(quest, relies_on_others);
    if (!relies_on_others || !is_last_resort())
        return false;
    heed_stall(quest, false); /* or it would wake itself */
    for (struct weft_link *link = quest->lanes.first; link; link = link->next) {
        struct need *first = first_in_line(&WEFT_CONTAINER(link, struct lane, link)->needs);
        if (weft_solo_make_room(first->future->solo))
            return true;
    }
    quest->is_stuck = quest->choices > 0;
    return quest->is_stuck;
}

/* One step. True for anything that calls for another look. */
static bool advance(void *arg, bool thorough) {
    struct quest *quest = arg;
    if ((thorough || weft_load(&quest->has_news, RELAXED)) && read_news(quest))
        return true;
    if (quest->runnable.first) {
        help_or_set_aside(first_in_line(&quest->runnable));
        return true;
    }
    for (struct weft_link *link = quest->lanes.first; link; link = link->next) {
        struct need *first = first_in_line(&WEFT_CONTAINER(link, struct lane, link)->needs);
        if (weft_solo_help(first->future->solo, thorough))
            return true;
        if (!weft_solo_is_held_up(first->future->solo)) { /* so it cannot speak for the rest */
            leave_line(first);
            return true;
        }
    }
    return thorough && quest->helps && act_as_last_resort(quest);
}

static bool is_over(void *arg, bool thorough) {
    struct quest *quest = arg;
    (void)thorough;
    return quest->code != 0 || quest->is_stuck || weft_future_has_ended(quest->goal.future);
}

/* How far an untimed wait goes. It moves on to the next when nobody else can do the work. */
enum resolve { RELUCTANT, WILLING, GAMBLING };

static int pursue(weft_future *future, weft_duration timeout, enum resolve resolve) {
    struct quest quest = {.goal = {.quest = &quest, .future = future, .needers = 1},
                          .helps = timeout == WEFT_FOREVER && weft_self()->station &&
                                   resolve != RELUCTANT,
                          .gambles = resolve == GAMBLING,
                          .stall_watch.notify = pool_stalled};
    weft_event_init(&quest.stirred);
    weft_future_keep(future);
    if (!attach(&quest.goal))
        return 0;
    struct weft_wait wait = {.pool = future->pool,
                             .event = &quest.stirred,
                             .is_over = is_over,
                             .help = advance,
                             .arg = &quest};
    bool has_ended =
        resolve == RELUCTANT ? weft_wait_until_needed(&wait) : weft_wait(&wait, timeout);
    int code = has_ended ? quest.code : WEFT_EPENDING;

    quest.code = WEFT_ECANCELED; /* so that the news starts nothing */
    heed_stall(&quest, false);
    retire(&quest.goal);
    read_news(&quest);
    if (weft_future_has_ended(future))
        return 0;
    if (resolve == RELUCTANT && !has_ended)
        return pursue(future, timeout, WILLING);
    return quest.is_stuck ? pursue(future, timeout, GAMBLING) : code;
}

int weft_future_pursue(weft_future *future, weft_duration timeout) {
    bool is_reluctant = timeout == WEFT_FOREVER && weft_is_in_section();
    return pursue(future, timeout, is_reluctant ? RELUCTANT : WILLING);
}
