/* What a thread has learnt about the loops that it runs again and again. Whether a loop of a
 * microsecond or two gains from a second thread depends on the machine, and on a virtual one it
 * changes from minute to minute, so both ways are timed. Advice affects only speed. */
#ifndef WEFT_FLOW_HABIT_H
#define WEFT_FLOW_HABIT_H

#include "os/os.h"

enum weft_loop_manner {
    WEFT_LOOP_SHARED, /* short, and faster with helpers */
    WEFT_LOOP_ALONE,  /* short, and faster without */
    WEFT_LOOP_UNKNOWN /* new, long or changeable */
};

struct weft_advice {
    enum weft_loop_manner manner;
    weft_instant began; /* 0 unless this run is to be timed */
    uintptr_t identity;
    size_t count;
    unsigned threads;
};

struct weft_advice weft_habit_advise(uintptr_t identity, size_t count, unsigned threads);

/* After a run that was to be timed. */
void weft_habit_learn(const struct weft_advice *advice);

/* After a run, timed or not, that was meant to be alone and that a worker came to take over. */
void weft_habit_note_rescue(uintptr_t identity, weft_instant rescued_at);

#endif
