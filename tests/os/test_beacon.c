#define _POSIX_C_SOURCE 200809L

#include "helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

static weft_os_beacon beacon;

static bool is_readable_within(int milliseconds) {
    struct pollfd entry = {.fd = weft_os_beacon_fd(&beacon), .events = POLLIN};
    return poll(&entry, 1, milliseconds) == 1 && entry.revents == POLLIN;
}

START_TEST(one_clear_undoes_any_number_of_sets) {
    static const int sets[] = {1, 0, 2, 64, 65, 20000 /* more than a pipe holds */};
    ck_assert_int_eq(weft_os_beacon_create(&beacon), 0);
    ck_assert(!is_readable_within(0));
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        errno = EDOM;
        for (int set = 0; set < sets[i]; set++)
            weft_os_beacon_set(&beacon);
        REQUIRE_EQ(is_readable_within(0), sets[i] > 0);
        weft_os_beacon_clear(&beacon);
        REQUIRE_EQ(errno, EDOM);
        REQUIRE(!is_readable_within(0));
    }
    weft_os_beacon_destroy(&beacon);
}
END_TEST

static void *await_readable(void *unused) {
    REQUIRE(is_readable_within(-1));
    return unused;
}

START_TEST(a_set_wakes_a_poll) {
    ck_assert_int_eq(weft_os_beacon_create(&beacon), 0);
    pthread_t poller = start_thread(await_readable, NULL);
    weft_os_beacon_set(&beacon);
    join_thread(poller);
    weft_os_beacon_destroy(&beacon);
}
END_TEST

START_TEST(its_descriptors_close_on_exec_and_on_destroy) {
    ck_assert_int_eq(weft_os_beacon_create(&beacon), 0);
    const int fds[] = {beacon.fd, beacon.write_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        REQUIRE_EQ(fcntl(fds[i], F_GETFD), FD_CLOEXEC);
        REQUIRE(fcntl(fds[i], F_GETFL) & O_NONBLOCK);
    }
    weft_os_beacon_destroy(&beacon);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        REQUIRE_EQ(fcntl(fds[i], F_GETFD), -1);
}
END_TEST

static void create_with_no_descriptors_left(void) {
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}));
    REQUIRE_EQ(weft_os_beacon_create(&beacon), EMFILE);
}

START_TEST(a_refusal_gives_its_errno) {
    ck_assert_int_eq(run_in_child(create_with_no_descriptors_left), 0);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("beacon", one_clear_undoes_any_number_of_sets, a_set_wakes_a_poll,
                 its_descriptors_close_on_exec_and_on_destroy, a_refusal_gives_its_errno);
}
