/* Simulated descriptors. No number is used twice, so a closed one stays closed. */
#include "state.h"

#include <errno.h>

enum { FIRST_FD = 3, MAX_BEACONS = 256 };

static enum beacon_state { CLOSED, CLEAR, SET } states[MAX_BEACONS];
static int made;

static enum beacon_state *use(int fd, const char *what, sim_site site) {
    sim_step(what, NULL, site);
    if (fd < FIRST_FD || fd >= FIRST_FD + made || states[fd - FIRST_FD] == CLOSED)
        sim_fail(SIM_MISUSE, "descriptor %d is not open", fd);
    return &states[fd - FIRST_FD];
}

int weft_os_beacon_create(weft_os_beacon *beacon) {
    sim_step("create beacon", NULL, SIM_CALLER);
    if (sim_call_fails(SIM_SYSTEM_CALL, SIM_CALLER))
        return EMFILE;
    if (made == MAX_BEACONS)
        sim_fail(SIM_MISUSE, "a schedule can make only %d beacons", MAX_BEACONS);
    states[made] = CLEAR;
    beacon->fd = beacon->write_fd = FIRST_FD + made++;
    sim.counts.beacons++;
    return 0;
}

void weft_os_beacon_destroy(const weft_os_beacon *beacon) {
    *use(beacon->fd, "destroy beacon", SIM_CALLER) = CLOSED;
    sim.counts.beacons--;
}

void weft_os_beacon_set(const weft_os_beacon *beacon) {
    *use(beacon->fd, "set beacon", SIM_CALLER) = SET;
}

void weft_os_beacon_clear(const weft_os_beacon *beacon) {
    *use(beacon->fd, "clear beacon", SIM_CALLER) = CLEAR;
}

bool sim_is_readable(int fd) {
    return *use(fd, "poll", SIM_CALLER) == SET;
}
