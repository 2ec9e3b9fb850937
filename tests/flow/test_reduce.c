#include "support/fixtures.h"

#include <fenv.h>
#include <stdalign.h>
#include <string.h>

/* The terms vary widely in size and sign, so that any change in grouping changes the sum. */
static int fold_terms(size_t begin, size_t end, void *value, void *unused) {
    (void)unused;
    REQUIRE(begin < end && (uintptr_t)value % alignof(max_align_t) == 0);
    for (size_t i = begin; i < end; i++)
        *(double *)value += (i % 3 ? 1e9 : -2e9) / (double)(i * 2654435761U % 1009 + 1);
    return 0;
}

static void add_sums(void *value, const void *later, void *unused) {
    (void)unused;
    *(double *)value += *(const double *)later;
}

static uint64_t bits_of_sum(weft_pool *pool, size_t count, weft_loop_config config) {
    double sum = 0;
    REQUIRE_OK(weft_reduce(pool, count, fold_terms, add_sums, &sum, sizeof sum, NULL, &config));
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    return bits;
}

START_TEST(the_result_is_bit_identical_for_any_number_of_workers) {
    static const size_t shapes[][2] = {{100, 0}, {200003, 0}, {20003, 1}, {200003, 777}};
    REQUIRE_OK(fesetround(_i ? FE_UPWARD : FE_TONEAREST));
    weft_pool *serial = POOL(.max_workers = 1);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        weft_loop_config config = {.grain = shapes[i][1]};
        uint64_t wanted = bits_of_sum(serial, shapes[i][0], config);
        for (unsigned workers = 2; workers <= 9; workers += workers / 2) {
            weft_pool *pool = POOL(.min_workers = workers, .max_workers = workers);
            for (config.max_threads = 0; config.max_threads < 3; config.max_threads++)
                ck_assert_uint_eq(bits_of_sum(pool, shapes[i][0], config), wanted);
            REQUIRE_OK(weft_pool_destroy(pool));
        }
    }
    REQUIRE_OK(weft_pool_destroy(serial));
}
END_TEST

/* Joining adjacent spans is associative and does not commute. Its identity is not all zeros. */
struct span {
    size_t begin, end;
};
#define NOWHERE SIZE_MAX

static pthread_t caller;

static void extend(struct span *span, size_t begin, size_t end) {
    if (begin == NOWHERE)
        return;
    if (span->begin == NOWHERE)
        span->begin = begin;
    else
        REQUIRE_EQ(span->end, begin);
    span->end = end;
}

static int fold_span(size_t begin, size_t end, void *value, void *grain) {
    if (*(size_t *)grain != 0)
        REQUIRE(begin % *(size_t *)grain == 0 && end - begin <= *(size_t *)grain);
    extend(value, begin, end);
    return 0;
}

static void join_spans(void *value, const void *later, void *grain) {
    REQUIRE(grain != NULL && pthread_equal(pthread_self(), caller));
    const struct span *next = later;
    extend(value, next->begin, next->end);
}

START_TEST(the_caller_combines_blocks_in_order_whatever_the_value_size) {
    static const size_t counts[] = {0, 1, 2, 100, 4099};
    static size_t value[20000];
    static const size_t sizes[] = {sizeof(struct span), sizeof(struct span) + 1, sizeof value};
    caller = pthread_self();
    weft_pool *pool = POOL(.max_workers = 4);
    size_t grain = _i ? 13 : 0;
    for (size_t i = 0; i < COUNT_OF(counts) * COUNT_OF(sizes); i++) {
        size_t count = counts[i / COUNT_OF(sizes)];
        value[0] = value[1] = NOWHERE;
        REQUIRE_OK(weft_reduce(pool, count, fold_span, join_spans, value,
                               sizes[i % COUNT_OF(sizes)], &grain,
                               &(weft_loop_config){.grain = grain}));
        ck_assert_uint_eq(value[0], count ? 0 : NOWHERE);
        ck_assert_uint_eq(value[1], count ? count : NOWHERE);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int fail_at_the_end(size_t begin, size_t end, void *value, void *count) {
    fold_terms(begin, end, value, NULL);
    return end == *(size_t *)count ? fail_plainly(NULL) : 0;
}

START_TEST(a_failure_leaves_the_value_unchanged) {
    weft_pool *pool = POOL(.max_workers = (unsigned)_i + 1);
    weft_loop_config config = {.grain = 1};
    for (size_t count = 1; count <= 100000; count *= 10) {
        double sum = 0;
        REQUIRE_ERROR(
            weft_reduce(pool, count, fail_at_the_end, add_sums, &sum, sizeof sum, &count, &config),
            TASK_FAILURE, TASK_MESSAGE);
        ck_assert(sum == 0);
        ck_assert_uint_eq(weft_failure_at(0)->index, count - 1);
    }
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

static int dwell_in_fold(size_t begin, size_t end, void *value, void *gauge) {
    (void)begin, (void)end, (void)value;
    return dwell(gauge);
}

START_TEST(max_threads_caps_a_reduce) {
    struct gauge gauge = {0};
    double sum = 0;
    weft_pool *pool = POOL(.min_workers = 4, .max_workers = 4);
    REQUIRE_OK(weft_reduce(pool, 50, dwell_in_fold, add_sums, &sum, sizeof sum, &gauge,
                           &(weft_loop_config){.grain = 1, .max_threads = 2}));
    ck_assert_uint_le(gauge.peak, 2);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(bad_arguments_are_named) {
    double sum = 0;
    REQUIRE_INVALID(weft_reduce(NULL, 1, NULL, add_sums, &sum, sizeof sum, NULL, NULL), "fold");
    REQUIRE_INVALID(weft_reduce(NULL, 1, fold_terms, NULL, &sum, sizeof sum, NULL, NULL),
                    "combine");
    REQUIRE_INVALID(weft_reduce(NULL, 1, fold_terms, add_sums, NULL, sizeof sum, NULL, NULL),
                    "value");
    REQUIRE_INVALID(weft_reduce(NULL, 1, fold_terms, add_sums, &sum, 0, NULL, NULL), "value_size");
}
END_TEST

START_TEST(an_impossible_value_size_is_refused) {
    use_test_allocator();
    double sum = 0;
    for (size_t size = SIZE_MAX; size > SIZE_MAX / 16; size = size / 2 + 1) {
        int code = weft_reduce(NULL, 1000, fold_terms, add_sums, &sum, size, NULL, NULL);
        ck_assert(code == WEFT_ENOMEM || code == WEFT_EINVAL);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("reduce", max_threads_caps_a_reduce, bad_arguments_are_named,
                         an_impossible_value_size_is_refused);
    SUITE_ADD_LOOPS(suite, 2, the_result_is_bit_identical_for_any_number_of_workers,
                    the_caller_combines_blocks_in_order_whatever_the_value_size,
                    a_failure_leaves_the_value_unchanged);
    return suite;
}
