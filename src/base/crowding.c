#include "base/crowding.h"

#include "base/spin.h"

/* Nanoseconds. A thread that does more than BACK_TO_BACK of its own work between pushes would lose
 * more by standing back than the other gains. */
enum { BACK_TO_BACK = 80, STAND_BACK = WEFT_TUNED(8000, 1) };

enum { MOST_STRIKES = 2, SAME_SPELL = 64 /* positions */ };

void weft_crowding_stand_back(struct weft_crowding *crowding) {
    uint64_t position = crowding->next_position;
    bool again = weft_os_now() - crowding->crowded_at < BACK_TO_BACK &&
                 position - crowding->last_strike < SAME_SPELL;
    crowding->crowded_at = 0;
    crowding->last_strike = position;
    crowding->strikes = again ? crowding->strikes + 1 : 0;
    /* The position breaks the tie, or two that collide would stand back together. */
    if (crowding->strikes >= MOST_STRIKES && position % 3 == 0)
        weft_spin_pause(STAND_BACK);
}
