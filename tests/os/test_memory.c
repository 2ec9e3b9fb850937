#define _DEFAULT_SOURCE

#include "os/os.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const size_t sizes[] = {
    1, 63, 64, 65, 1000, WEFT_OS_LARGE_BLOCK - 1, WEFT_OS_LARGE_BLOCK, 3 * WEFT_OS_LARGE_BLOCK + 1};

/* Each size twice, so that the second block may be the first one's dirty memory. */
static void exercise(void) {
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 2];
        unsigned char *plain = weft_os_alloc(size);
        unsigned char *lines = weft_os_alloc_lines(size);
        REQUIRE(plain && (uintptr_t)plain % 8 == 0);
        REQUIRE(lines && (uintptr_t)lines % WEFT_CACHE_LINE == 0);
        memset(plain, 0xff, size);
        for (size_t at = 0; at < size; at++)
            REQUIRE(lines[at] == 0);
        memset(lines, 0xff, size);
        weft_os_free(plain, size);
        weft_os_free_lines(lines, size);
    }
    weft_os_free(NULL, WEFT_OS_LARGE_BLOCK);
    weft_os_free_lines(NULL, 1);
}

START_TEST(system_allocator_serves_every_size) {
    exercise();
}
END_TEST

START_TEST(custom_allocator_serves_every_size) {
    use_test_allocator();
    exercise();
    ck_assert_uint_eq(allocations_made(), 4 * COUNT_OF(sizes));
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(failure_gives_null) {
    use_test_allocator();
    ck_assert_ptr_null(weft_os_alloc_lines(SIZE_MAX));
    ck_assert_ptr_null(weft_os_alloc_lines(SIZE_MAX - WEFT_CACHE_LINE));
    fail_allocations_after(0);
    ck_assert_ptr_null(weft_os_alloc(1));
    ck_assert_ptr_null(weft_os_alloc_lines(1));
}
END_TEST

START_TEST(allocator_is_fixed_by_the_first_allocation) {
    use_test_allocator();
    weft_os_free(weft_os_alloc(1), 1);
    ck_assert(!weft_os_set_allocator(NULL));
    weft_os_free(weft_os_alloc(1), 1);
    ck_assert_uint_eq(allocations_made(), 2);
}
END_TEST

START_TEST(null_restores_the_system_allocator) {
    use_test_allocator();
    ck_assert(weft_os_set_allocator(NULL));
    weft_os_free(weft_os_alloc(1), 1);
    ck_assert_uint_eq(allocations_made(), 0);
    ck_assert(!weft_os_set_allocator(NULL));
}
END_TEST

#if UNDER_ASAN
#include <sanitizer/asan_interface.h>

START_TEST(large_block) {
    char *block = weft_os_alloc(WEFT_OS_LARGE_BLOCK);
    ck_assert(__asan_address_is_poisoned(block + WEFT_OS_LARGE_BLOCK));
    weft_os_free(block, WEFT_OS_LARGE_BLOCK);
}
END_TEST
#else
/* Twice, because glibc's malloc keeps blocks of a size that it has once unmapped. */
START_TEST(large_block) {
    for (int i = 0; i < 2; i++) {
        void *block = weft_os_alloc(WEFT_OS_LARGE_BLOCK);
        REQUIRE_OK(msync(block, WEFT_OS_LARGE_BLOCK, MS_ASYNC));
        weft_os_free(block, WEFT_OS_LARGE_BLOCK);
        REQUIRE_EQ(msync(block, WEFT_OS_LARGE_BLOCK, MS_ASYNC), -1);
    }
    ck_assert_ptr_null(weft_os_alloc(SIZE_MAX / 2));
}
END_TEST
#endif

Suite *test_suite(void) {
    return SUITE("memory", system_allocator_serves_every_size, custom_allocator_serves_every_size,
                 failure_gives_null, allocator_is_fixed_by_the_first_allocation,
                 null_restores_the_system_allocator, large_block);
}
