#include "base/alarm.h"

#include "base/arguments.h"
#include "base/event.h"
#include "base/last_error.h"
#include "base/lock.h"

/* A worker's default, since users' callbacks run here. */
#define STACK_SIZE ((size_t)8 << 20)

/* How long an alarm is put off if it is due while its last ring has yet to end. */
#define PUT_OFF WEFT_MS(1)

/* A thread that waits in weft_alarm_cancel for a ring to end. */
struct canceler {
    struct canceler *next;
    struct weft_event answered;
    bool has_answer, was_set;
};

/* A ring in progress. There are several only if a keeper has been relieved. */
struct ringing {
    struct weft_link link;
    uint64_t number;
    const struct weft_thread *thread;
    struct canceler *cancelers;
};

/* One life of the timer thread. A new one may begin while the last is still being joined. */
struct keeper {
    weft_os_thread *handle;
    weft_os_cpus *cpus;
    const struct weft_thread *thread;
    struct weft_event roused;
    weft_instant looks_at; /* it will look at the heap by then, without being roused */
    bool relieved;         /* by a new keeper, as its ring is waiting; it ends with that */
    bool orphaned; /* the present ring removed the last user, so it must not be waited for */
};

static struct timer {
    struct weft_lock lock; /* guards all of this, and the keepers */
    struct weft_heap heap;
    struct weft_list ringing;
    uint64_t rings;
    struct keeper *keeper;
    weft_atomic_u32 has_keeper; /* also read without the lock, which a set then takes */
    uint32_t generation;
    size_t users;
} timer = {.generation = 1};

static WEFT_THREAD_LOCAL bool keeps_time;

bool weft_on_timer_thread(void) {
    return *WEFT_LOCAL(keeps_time);
}

/* Inherited users still count, since the child may remove them. */
static void start_afresh_in_child(void) {
    timer = (struct timer){
        .rings = timer.rings, .generation = timer.generation + 1, .users = timer.users};
    *WEFT_LOCAL(keeps_time) = false;
}

static void appoint(struct keeper *keeper) {
    timer.keeper = keeper;
    weft_store(&timer.has_keeper, keeper != NULL, RELAXED);
}

static void free_keeper(struct keeper *keeper) {
    weft_os_cpus_destroy(keeper->cpus);
    weft_os_free(keeper, sizeof *keeper);
}

static bool unset(struct weft_alarm *alarm) {
    bool was_set = alarm->set_in != 0;
    if (alarm->set_in == timer.generation)
        weft_heap_remove(&timer.heap, &alarm->node);
    alarm->set_in = 0;
    return was_set;
}

/* With the lock held, before and after. */
static void sleep_unlocked(struct weft_event *event, weft_instant deadline) {
    uint32_t key = weft_event_prepare(event);
    weft_unlock(&timer.lock);
    weft_event_sleep(event, key, deadline);
    weft_lock(&timer.lock);
}

/* ---- The thread ---- */

static void ring(struct keeper *self, struct weft_alarm *alarm) {
    unset(alarm);
    alarm->hastened = false;
    struct ringing ringing = {.number = ++timer.rings, .thread = self->thread};
    alarm->last_ring = ringing.number;
    weft_list_append(&timer.ringing, &ringing.link);
    weft_unlock(&timer.lock);
    alarm->ring(alarm);
    weft_clear_error();
    weft_lock(&timer.lock);
    weft_list_remove(&timer.ringing, &ringing.link);
    self->orphaned = false;
    /* Cancels on their behalf, or an alarm that keeps setting itself could outrun them. */
    for (; ringing.cancelers; ringing.cancelers = ringing.cancelers->next) {
        ringing.cancelers->was_set |= unset(alarm);
        ringing.cancelers->has_answer = true;
        weft_event_signal(&ringing.cancelers->answered);
    }
}

/* By number, since another alarm may lie where a ringing one did before it freed itself. */
static struct ringing *find_ring(const struct weft_alarm *alarm) {
    for (struct weft_link *link = timer.ringing.first; link; link = link->next)
        if (WEFT_CONTAINER(link, struct ringing, link)->number == alarm->last_ring)
            return WEFT_CONTAINER(link, struct ringing, link);
    return NULL;
}

static void ring_or_sleep(struct keeper *self) {
    struct weft_heap_node *least = timer.heap.least;
    weft_instant due = least ? (weft_instant)least->key : WEFT_FOREVER;
    weft_instant now = weft_os_now();
    if (least && due <= now) {
        struct weft_alarm *alarm = WEFT_CONTAINER(least, struct weft_alarm, node);
        if (find_ring(alarm)) {
            weft_heap_remove(&timer.heap, least);
            weft_heap_insert(&timer.heap, least, (uint64_t)(now + PUT_OFF));
        } else {
            ring(self, alarm);
        }
        return;
    }
    /* It keeps the time of an alarm that has been canceled, so that the later ones which follow,
     * a timeout for each task, need not rouse it. */
    if (self->looks_at <= now || due < self->looks_at)
        self->looks_at = due;
    sleep_unlocked(&self->roused, self->looks_at);
}

static void keep_time(void *arg) {
    struct keeper *self = arg;
    *WEFT_LOCAL(keeps_time) = true;
    weft_thread_enlist();
    weft_lock(&timer.lock);
    self->thread = weft_self();
    while (timer.keeper == self && timer.users > 0)
        ring_or_sleep(self);
    bool has_no_joiner = timer.keeper == self || self->relieved;
    if (timer.keeper == self)
        appoint(NULL);
    weft_unlock(&timer.lock);
    weft_thread_delist();
    if (has_no_joiner) {
        weft_os_thread_detach(self->handle);
        free_keeper(self);
    }
}

/* With the lock held. Returns 0, WEFT_ENOMEM or an errno value. */
static int start_keeper(void) {
    struct keeper *keeper = weft_os_alloc(sizeof *keeper);
    if (!keeper)
        return WEFT_ENOMEM;
    *keeper = (struct keeper){.cpus = weft_os_cpus_create()};
    weft_event_init(&keeper->roused);
    weft_os_thread_config config = {keep_time, keeper, "weft-timer", STACK_SIZE, keeper->cpus};
    int refusal = keeper->cpus ? weft_os_thread_start(&keeper->handle, &config) : WEFT_ENOMEM;
    if (refusal == 0)
        appoint(keeper);
    else
        free_keeper(keeper);
    return refusal;
}

int weft_alarms_start(void) {
    if (WEFT_LIKELY(weft_load(&timer.has_keeper, RELAXED)))
        return 0;
    /* Registering installs the hook that clears the registry, which the new thread will be in. */
    int refusal = weft_thread_register();
    if (refusal == 0)
        refusal = weft_os_at_fork(start_afresh_in_child);
    if (refusal == 0) {
        weft_lock(&timer.lock);
        refusal = timer.keeper ? 0 : start_keeper();
        weft_unlock(&timer.lock);
    }
    if (refusal == WEFT_ENOMEM)
        return weft_fail_stock(WEFT_ENOMEM);
    return refusal ? weft_fail_errno(refusal, "cannot start the timer thread") : 0;
}

bool weft_alarms_hand_over(void) {
    weft_lock(&timer.lock);
    struct keeper *self = timer.keeper;
    bool is_on_duty = self && self->thread == weft_self() && timer.users > 0;
    bool is_free = !is_on_duty || start_keeper() == 0;
    if (is_on_duty)
        self->relieved = is_free;
    weft_unlock(&timer.lock);
    return is_free;
}

/* ---- Users ---- */

void weft_alarms_add_user(void) {
    if (!weft_load(&timer.has_keeper, RELAXED))
        (void)weft_os_at_fork(start_afresh_in_child); /* a start reports a refusal */
    weft_lock(&timer.lock);
    timer.users++;
    weft_unlock(&timer.lock);
}

void weft_alarms_remove_user(void) {
    weft_lock(&timer.lock);
    struct keeper *keeper = --timer.users == 0 ? timer.keeper : NULL;
    if (keeper && keeper->thread == weft_self())
        keeper->orphaned = true;
    bool joins = keeper && !keeper->orphaned;
    if (joins)
        appoint(NULL);
    weft_unlock(&timer.lock);
    if (joins) {
        weft_event_signal(&keeper->roused);
        weft_os_thread_join(keeper->handle);
        free_keeper(keeper);
    }
}

/* ---- Alarms ---- */

static void set_and_unlock(struct weft_alarm *alarm, weft_instant when) {
    when = alarm->hastened ? 0 : WEFT_MAX(when, 0);
    unset(alarm);
    weft_heap_insert(&timer.heap, &alarm->node, (uint64_t)when);
    alarm->set_in = timer.generation;

    struct keeper *keeper = timer.keeper;
    bool rouses = false;
    if (when < keeper->looks_at) {
        keeper->looks_at = when;
        rouses = weft_event_advance(&keeper->roused);
    }
    weft_unlock(&timer.lock);
    if (rouses)
        weft_event_wake(&keeper->roused);
}

void weft_alarm_set(struct weft_alarm *alarm, weft_instant when) {
    weft_lock(&timer.lock);
    set_and_unlock(alarm, when);
}

void weft_alarm_hasten(struct weft_alarm *alarm) {
    weft_lock(&timer.lock);
    alarm->hastened = true;
    if (alarm->set_in == timer.generation)
        set_and_unlock(alarm, 0);
    else
        weft_unlock(&timer.lock);
}

bool weft_alarm_cancel(struct weft_alarm *alarm) {
    weft_lock(&timer.lock);
    struct canceler self = {.was_set = unset(alarm)};
    struct ringing *ringing = find_ring(alarm);
    if (ringing && ringing->thread != weft_self()) {
        weft_event_init(&self.answered);
        self.next = ringing->cancelers;
        ringing->cancelers = &self;
        while (!self.has_answer)
            sleep_unlocked(&self.answered, WEFT_FOREVER);
    }
    weft_unlock(&timer.lock);
    return self.was_set;
}
