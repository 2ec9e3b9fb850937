/* The one timer thread, and its heap of deadlines. In the child of a fork(), the alarms that were
 * set never ring, and the next start makes a new thread. */
#ifndef WEFT_BASE_ALARM_H
#define WEFT_BASE_ALARM_H

#include "base/heap.h"
#include "os/os.h"

/* Zero, but for `ring`, is an alarm that is not set. */
struct weft_alarm {
    /* Runs on the timer thread, which is registered, under no lock. It may set or free the alarm.
     */
    void (*ring)(struct weft_alarm *alarm);

    /* Under the timer's lock. */
    struct weft_heap_node node;
    uint32_t set_in;    /* the process's generation, from 1; 0 if it is not set */
    bool hastened;      /* until it next rings */
    uint64_t last_ring; /* its number; 0 if there has been none */
};

/* Each pool is a user, and so is each token with a deadline. When the last goes, the thread is
 * joined; or, if that is the caller, ends by itself. Adding one starts nothing. */
void weft_alarms_add_user(void);
void weft_alarms_remove_user(void);

/* On behalf of a user: starts the thread unless it is running, which then costs one load. Fails as
 * a public call does. */
int weft_alarms_start(void);

/* Whether the caller is the timer thread, which every alarm waits for while it blocks. Takes no
 * lock. */
bool weft_on_timer_thread(void);

/* On the timer thread, in a ring that has to wait for work, which may itself need an alarm: has a
 * new thread keep time, and this one end with its ring. False if the OS refuses. */
bool weft_alarms_hand_over(void);

/* Sets or moves the alarm. The thread has been started, so this cannot fail. */
void weft_alarm_set(struct weft_alarm *alarm, weft_instant when);

/* Has it ring now if it is set, and otherwise as soon as it next is. Never waits for a ring. */
void weft_alarm_hasten(struct weft_alarm *alarm);

/* True if it was set, and so will not ring. When this returns, `ring` is not running, unless that
 * is the caller. */
bool weft_alarm_cancel(struct weft_alarm *alarm);

#endif
