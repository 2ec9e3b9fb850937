#define _POSIX_C_SOURCE 200809L

#include "helpers.h"

#define KIB ((size_t)1024)

/* glibc takes this out of every thread's stack. */
static _Thread_local volatile char ballast[100 * KIB];

static uintptr_t require_on_own_stack(void) {
    weft_os_stack stack = weft_os_thread_stack();
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    REQUIRE(stack.low < here && here <= stack.low + stack.size);
    return here;
}

static WEFT_NOINLINE void descend_to(uintptr_t low) { /* NOLINT(misc-no-recursion) */
    volatile char frame[1024]; /* large, as ThreadSanitizer limits the number of frames */
    size_t at = low % sizeof frame;
    frame[at] = 1;
    if ((uintptr_t)__builtin_frame_address(0) > low)
        descend_to(low);
    ballast[0] = frame[at];
}

static void use_whole_stack(void *size) {
    uintptr_t here = require_on_own_stack();
    weft_os_stack stack = weft_os_thread_stack();
    REQUIRE_EQ(stack.size, *(size_t *)size);
    REQUIRE(here - stack.low > stack.size - KIB);
    descend_to(stack.low);
}

static size_t sizes[] = {64 * KIB, 100001, 500 * KIB, 8192 * KIB};

START_TEST(all_that_was_asked_for_is_usable) {
    run_on_thread((weft_os_thread_config){
        .main = use_whole_stack, .arg = &sizes[_i], .stack_size = sizes[_i]});
}
END_TEST

START_TEST(impossible_size_is_an_error) {
    use_test_allocator();
    weft_os_thread *thread;
    weft_os_thread_config config = {.main = use_whole_stack, .stack_size = SIZE_MAX};
    ck_assert_int_ne(weft_os_thread_start(&thread, &config), 0);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

static void *check_foreign_stack(void *size) {
    require_on_own_stack();
    size_t found = weft_os_thread_stack().size;
    REQUIRE(found >= *(size_t *)size && found < 2 * *(size_t *)size);
    return NULL;
}

START_TEST(other_threads_stacks_are_found) {
    require_on_own_stack();
    size_t size = 3072 * KIB;
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE_OK(pthread_attr_init(&attributes));
    REQUIRE_OK(pthread_attr_setstacksize(&attributes, size));
    REQUIRE_OK(pthread_create(&thread, &attributes, check_foreign_stack, &size));
    join_thread(thread);
    pthread_attr_destroy(&attributes);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("stack", impossible_size_is_an_error, other_threads_stacks_are_found);
    suite_add_loop(suite, all_that_was_asked_for_is_usable, COUNT_OF(sizes));
    return suite;
}
