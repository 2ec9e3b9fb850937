#define _GNU_SOURCE

#include "helpers.h"

START_TEST(no_memory_gives_null) {
    use_test_allocator();
    fail_allocations_after(0);
    ck_assert_ptr_null(weft_os_cpus_create());
}
END_TEST

#ifdef WEFT_BACKEND_LINUX

#include "os/linux/cgroup.h"
#include "sandbox.h"

#include <errno.h>
#include <sched.h>

typedef struct {
    cpu_set_t sets[8]; /* as many CPUs as Linux can be built for */
} mask;

static unsigned count_cpus(void) {
    weft_os_cpus *cpus = weft_os_cpus_create();
    REQUIRE(cpus);
    unsigned count = weft_os_cpus_count(cpus);
    weft_os_cpus_destroy(cpus);
    return count;
}

static mask own_mask(void) {
    mask own;
    REQUIRE_OK(sched_getaffinity(0, sizeof own, own.sets));
    return own;
}

static unsigned count_of(mask cpus) {
    return (unsigned)CPU_COUNT_S(sizeof cpus, cpus.sets);
}

static unsigned quota = WEFT_OS_NO_QUOTA;
static unsigned quota_reads;

/* Linked instead of the library's, so that the machine's own quota plays no part. */
unsigned weft_os_cgroup_quota(const char *root) {
    REQUIRE(root[0] == '\0');
    quota_reads++;
    return quota;
}

static void pin_self(void) {
    mask one = {0};
    CPU_SET_S((size_t)sched_getcpu(), sizeof one, one.sets);
    REQUIRE_OK(sched_setaffinity(0, sizeof one, one.sets));
}

static void record_mask(void *seen) {
    *(mask *)seen = own_mask();
}

static mask mask_of_new_thread(const weft_os_cpus *cpus) {
    mask seen = {0};
    run_on_thread((weft_os_thread_config){.main = record_mask, .arg = &seen, .cpus = cpus});
    return seen;
}

START_TEST(count_follows_affinity) {
    ck_assert_uint_eq(count_cpus(), count_of(own_mask()));
    pin_self();
    ck_assert_uint_eq(count_cpus(), 1);
}
END_TEST

START_TEST(quota_caps_the_count_and_is_kept_for_a_while) {
    quota = 1;
    for (int i = 0; i < 100; i++)
        REQUIRE_EQ(count_cpus(), 1);
    ck_assert_uint_lt(quota_reads, 10);
    quota = 100000;
    EVENTUALLY(count_cpus() == count_of(own_mask()));
}
END_TEST

static void *start_while_pinned(void *arg) {
    mask all = own_mask();
    pin_self();
    REQUIRE_EQ(count_cpus(), count_of(all));
    for (int i = 0; i < 50; i++) {
        mask seen = mask_of_new_thread(NULL);
        REQUIRE(CPU_EQUAL_S(sizeof all, seen.sets, all.sets));
    }
    REQUIRE_EQ(count_of(own_mask()), 1);
    return arg;
}

START_TEST(pinned_starter_does_not_pin_its_thread) {
    join_thread(start_thread(start_while_pinned, NULL));
}
END_TEST

static void record_cpu(void *cpu) {
    *(atomic_int *)cpu = sched_getcpu();
}

static bool starts_beside_busy_starter(const weft_os_cpus *cpus) {
    atomic_int cpu = -1;
    weft_os_thread *thread;
    weft_os_thread_config config = {
        .main = record_cpu, .arg = &cpu, .stack_size = (size_t)64 * 1024, .cpus = cpus};
    REQUIRE_OK(weft_os_thread_start(&thread, &config));
    while (cpu < 0)
        weft_os_relax();
    weft_os_thread_join(thread);
    return cpu != sched_getcpu();
}

/* On a loaded machine the kernel may rightly move a thread back, so one good run is enough. */
START_TEST(thread_is_not_left_behind_a_pinned_starter) {
    weft_os_cpus *cpus = weft_os_cpus_create();
    unsigned needed = count_of(own_mask()) > 1 ? 10 : 0;
    pin_self();
    unsigned in_a_row = 0;
    EVENTUALLY((in_a_row = starts_beside_busy_starter(cpus) ? in_a_row + 1 : 0) >= needed);
    weft_os_cpus_destroy(cpus);
}
END_TEST

START_TEST(thread_keeps_to_a_narrower_set) {
    mask all = own_mask();
    pin_self();
    mask one = own_mask();
    weft_os_cpus *cpus = weft_os_cpus_create();
    REQUIRE_OK(sched_setaffinity(0, sizeof all, all.sets));
    mask seen = mask_of_new_thread(cpus);
    ck_assert(CPU_EQUAL_S(sizeof one, seen.sets, one.sets));
    weft_os_cpus_destroy(cpus);
}
END_TEST

START_TEST(refused_binding_is_no_failure) {
    weft_os_cpus *cpus = weft_os_cpus_create();
    pin_self();
    filter_call(SYS_sched_setaffinity, REFUSE_WITH(EPERM));
    ck_assert_uint_eq(count_of(mask_of_new_thread(cpus)), 1);
    weft_os_cpus_destroy(cpus);
}
END_TEST

START_TEST(kernel_with_4096_cpus) {
    use_test_allocator();
    mask all = own_mask();
    filter_call_below(SYS_sched_getaffinity, 4096 / 8, REFUSE_WITH(EINVAL));
    weft_os_cpus *cpus = weft_os_cpus_create();
    pin_self();
    ck_assert_uint_eq(count_cpus(), 1);
    mask seen = mask_of_new_thread(cpus);
    ck_assert(CPU_EQUAL_S(sizeof all, seen.sets, all.sets));
    weft_os_cpus_destroy(cpus);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static void *count_without_affinity(void *count) {
    filter_call(SYS_sched_getaffinity, REFUSE_WITH(EPERM));
    *(unsigned *)count = count_cpus();
    return NULL;
}

/* On another thread, because the sanitizers need the call on this one. */
START_TEST(hidden_affinity_counts_the_online_cpus) {
    unsigned count = 0;
    join_thread(start_thread(count_without_affinity, &count));
    ck_assert_int_eq(count, sysconf(_SC_NPROCESSORS_ONLN));
}
END_TEST

Suite *test_suite(void) {
    return SUITE("cpus", no_memory_gives_null, count_follows_affinity,
                 quota_caps_the_count_and_is_kept_for_a_while,
                 pinned_starter_does_not_pin_its_thread, thread_is_not_left_behind_a_pinned_starter,
                 thread_keeps_to_a_narrower_set, refused_binding_is_no_failure,
                 kernel_with_4096_cpus, hidden_affinity_counts_the_online_cpus);
}

#else

Suite *test_suite(void) {
    return SUITE("cpus", no_memory_gives_null);
}

#endif
