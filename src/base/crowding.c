#include "base/crowding.h"

#include "base/spin.h"

/* Nanoseconds. A thread that does more than BACK_TO_BACK of its own work between pushes would lose
 * more by standing back than the other gains. */
enum { BACK_TO_BACK = 80, STAND_BACK = WEFT_TUNED(8000, 1), MOST_STRIKES = 4 };

void weft_crowding_stand_back(struct weft_crowding *crowding) {
    bool back_to_back = weft_os_now() - crowding->crowded_at < BACK_TO_BACK;
    crowding->crowded_at = 0;
    crowding->strikes = back_to_back ? crowding->strikes + 1 : 0;
    if (crowding->strikes > MOST_STRIKES) {
        crowding->strikes = 0;
        weft_spin_pause(STAND_BACK);
    }
}
