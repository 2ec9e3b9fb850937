#include "flow/habit.h"

#include "base/arguments.h"

enum {
    SHORT_LOOP = 20000, /* nanoseconds */
    NOT_SHORT = 4 * SHORT_LOOP,
    HABITS = 4,
    PROOF = WEFT_TUNED(4, 1), /* short runs in a row, before any doubt */
    MOST_DOUBTS = 10,
    TIME_ONE_IN = WEFT_TUNED(16, 1),
    /* Helpers have to wake and caches to settle before a trial says anything. */
    SHARED_TRIAL = WEFT_TUNED(64, 1),
    ALONE_TRIAL = WEFT_TUNED(8, 1),
    SHORTEST_REIGN = WEFT_TUNED(64, 1),
    LONGEST_REIGN = WEFT_TUNED(8192, 2)
};

/* Once a loop has proved short, the better manner reigns for a while and the other then has a
 * trial. Each trial that it loses doubles the reign. */
struct habit {
    uintptr_t identity;
    size_t count;
    float cost[2];  /* of an iteration, by manner */
    uint16_t left;  /* runs until the proof, the reign or the trial ends */
    uint16_t reign; /* 0 during the proof */
    uint8_t doubts; /* how often it has turned out long after all */
    uint8_t ruler;
    bool on_trial;
};

static WEFT_THREAD_LOCAL struct habits { struct habit of[HABITS]; } habits;

static struct habit *habit_of(uintptr_t identity) {
    uint64_t hash = (uint64_t)identity * 0x9E3779B97F4A7C15U;
    return &WEFT_LOCAL(habits)->of[(hash >> 32) % HABITS];
}

static bool fits(const struct habit *habit, uintptr_t identity, size_t count) {
    return habit->identity == identity && count / 2 < habit->count && habit->count / 2 < count;
}

static enum weft_loop_manner manner_of(const struct habit *habit) {
    return habit->reign == 0 ? WEFT_LOOP_UNKNOWN : habit->ruler ^ habit->on_trial;
}

struct weft_advice weft_habit_advise(uintptr_t identity, size_t count, unsigned threads) {
    struct habit *habit = habit_of(identity);
    struct weft_advice advice = {WEFT_LOOP_UNKNOWN, 0, identity, count, threads};
    if (fits(habit, identity, count))
        advice.manner = manner_of(habit);
    if (advice.manner != WEFT_LOOP_ALONE || habit->on_trial || habit->left % TIME_ONE_IN == 0)
        advice.began = weft_os_now();
    else
        habit->left--;
    return advice;
}

static void begin_proof(struct habit *habit) {
    habit->reign = 0;
    habit->left = (uint16_t)(PROOF << habit->doubts);
}

static void doubt(struct habit *habit) {
    habit->doubts = (uint8_t)WEFT_MIN(habit->doubts + 1, MOST_DOUBTS);
    begin_proof(habit);
}

void weft_habit_note_rescue(uintptr_t identity, weft_instant rescued_at) {
    struct habit *habit = habit_of(identity);
    if (habit->identity == identity && weft_os_now() - rescued_at > NOT_SHORT)
        doubt(habit);
}

static void begin_reign(struct habit *habit, unsigned length) {
    habit->on_trial = false;
    habit->left = habit->reign = (uint16_t)WEFT_MIN(length, LONGEST_REIGN);
}

static void end_term(struct habit *habit, const struct weft_advice *advice) {
    unsigned rival = !habit->ruler;
    if (habit->on_trial) {
        bool won = habit->cost[rival] < habit->cost[habit->ruler];
        habit->ruler = (uint8_t)(won ? rival : habit->ruler);
        begin_reign(habit, won ? SHORTEST_REIGN : 2U * habit->reign);
        return;
    }
    if (habit->doubts > 0 && habit->reign == LONGEST_REIGN)
        habit->doubts--;
    /* A trial that is bound to lose is skipped: alone, this loop would not be short; or it is over
     * before a cache line could get to a helper and back. */
    float time = habit->cost[habit->ruler] * (float)advice->count;
    if (rival == WEFT_LOOP_ALONE ? time * (float)advice->threads > NOT_SHORT : time < 300) {
        begin_reign(habit, 2U * habit->reign);
        return;
    }
    habit->on_trial = true;
    habit->cost[rival] = 0;
    habit->left = rival == WEFT_LOOP_ALONE ? ALONE_TRIAL : SHARED_TRIAL;
}

/* Follows good news at once. Bad news may be an interrupt, so it counts for less. */
static void blend(float *cost, float sample) {
    *cost = *cost == 0 || sample < *cost / 2 ? sample
                                             : *cost + (WEFT_MIN(sample, 2 * *cost) - *cost) / 4;
}

void weft_habit_learn(const struct weft_advice *advice) {
    weft_duration time = weft_os_now() - advice->began;
    struct habit *habit = habit_of(advice->identity);
    if (!fits(habit, advice->identity, advice->count)) {
        uint8_t doubts = habit->identity == advice->identity ? habit->doubts : 0;
        *habit =
            (struct habit){.identity = advice->identity, .count = advice->count, .doubts = doubts};
        begin_proof(habit);
        return;
    }
    if (advice->manner != manner_of(habit))
        return; /* a nested run of the same loop has moved things on */

    if (advice->manner == WEFT_LOOP_UNKNOWN) {
        if (time > SHORT_LOOP) {
            begin_proof(habit);
        } else if (--habit->left == 0) {
            habit->ruler = WEFT_LOOP_SHARED;
            habit->cost[WEFT_LOOP_SHARED] = 0;
            begin_reign(habit, SHORTEST_REIGN);
        }
    } else if (time > NOT_SHORT) {
        doubt(habit);
    } else {
        blend(&habit->cost[advice->manner], (float)time / (float)advice->count);
        if (habit->left <= 1)
            end_term(habit, advice);
        else
            habit->left--;
    }
}
