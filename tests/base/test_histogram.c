#include "base/histogram.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LAST = WEFT_HISTOGRAM_BUCKETS - 1 };

static struct weft_recorder recorder;

static weft_histogram recorded(void) {
    weft_histogram histogram = {0};
    weft_recorder_read(&recorder, &histogram);
    return histogram;
}

static weft_histogram histogram_of(int64_t value, uint64_t weight) {
    memset(&recorder, 0, sizeof recorder);
    weft_recorder_add(&recorder, value, weight);
    return recorded();
}

START_TEST(the_buckets_tile_the_values) {
    ck_assert_int_eq(weft_histogram_bucket_min(0), 0);
    for (size_t i = 0; i <= LAST; i++) {
        int64_t min = weft_histogram_bucket_min(i);
        int64_t max = weft_histogram_bucket_max(i);
        REQUIRE_EQ(histogram_of(min, 1).buckets[i], 1);
        REQUIRE_EQ(histogram_of(max, 1).buckets[i], 1);
        REQUIRE(i == LAST || weft_histogram_bucket_min(i + 1) == max + 1);
        REQUIRE(i == LAST || (min < 16 ? max == min : max - min < min / 8));
    }
    ck_assert_int_eq(weft_histogram_bucket_min(LAST), (int64_t)15 << 43);
    ck_assert_int_eq(weft_histogram_bucket_max(LAST), INT64_MAX);
    ck_assert_int_eq(weft_histogram_bucket_min(LAST + 1), INT64_MAX);
    ck_assert_int_eq(weft_histogram_bucket_max(SIZE_MAX), INT64_MAX);
}
END_TEST

START_TEST(an_empty_one_gives_zero) {
    weft_histogram empty = histogram_of(7, 0);
    ck_assert(empty.count == 0 && empty.min == 0 && empty.max == 0);
    ck_assert_int_eq(weft_histogram_percentile(&empty, 50), 0);
    ck_assert_int_eq(weft_histogram_percentile(NULL, 50), 0);
    ck_assert(weft_histogram_mean(&empty) == 0 && weft_histogram_mean(NULL) == 0);
}
END_TEST

START_TEST(small_values_are_exact) {
    for (int value = 1; value <= 10; value++)
        weft_recorder_add(&recorder, value, 1);
    weft_histogram histogram = recorded();
    for (int tenth = 1; tenth <= 10; tenth++) {
        REQUIRE_EQ(weft_histogram_percentile(&histogram, 10.0 * tenth), tenth);
        REQUIRE_EQ(weft_histogram_percentile(&histogram, 10.0 * tenth - 9.5), tenth);
    }
    ck_assert(weft_histogram_mean(&histogram) == 5.5);
}
END_TEST

START_TEST(a_decimal_percent_does_not_round_up_to_the_next_rank) {
    for (uint64_t thousands = 1; thousands <= 200; thousands++) {
        histogram_of(1, 999 * thousands);
        weft_recorder_add(&recorder, 1000000, thousands);
        weft_histogram histogram = recorded();
        REQUIRE_EQ(weft_histogram_percentile(&histogram, 99.9), 1);
        REQUIRE_EQ(weft_histogram_percentile(&histogram, 99.9000001), 1000000);
    }
}
END_TEST

START_TEST(percentiles_are_within_a_sixteenth) {
    enum { COUNT = 1000 };
    static int64_t sorted[COUNT];
    for (int i = 0; i < COUNT; i++) {
        sorted[i] = (int64_t)pow(2, 47.0 * i / COUNT);
        weft_recorder_add(&recorder, sorted[i], 1);
    }
    weft_histogram histogram = recorded();
    for (int i = 0; i < COUNT; i++) {
        int64_t estimate = weft_histogram_percentile(&histogram, (i + 0.5) * 100 / COUNT);
        REQUIRE(llabs(estimate - sorted[i]) <= sorted[i] / 16);
    }
}
END_TEST

START_TEST(percentiles_stay_between_min_and_max) {
    static const int64_t values[] = {1024, 1151, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        weft_histogram same = histogram_of(values[i], 10);
        REQUIRE_EQ(weft_histogram_percentile(&same, 50), values[i]);
    }
    weft_recorder_add(&recorder, 1025, 10);
    weft_histogram wide = recorded();
    ck_assert_int_eq(weft_histogram_percentile(&wide, 0), 1025);
    ck_assert_int_eq(weft_histogram_percentile(&wide, -5), 1025);
    ck_assert_int_eq(weft_histogram_percentile(&wide, NAN), 1025);
    ck_assert_int_eq(weft_histogram_percentile(&wide, 100), INT64_MAX);
    ck_assert_int_eq(weft_histogram_percentile(&wide, INFINITY), INT64_MAX);
}
END_TEST

START_TEST(a_negative_value_counts_as_zero) {
    weft_histogram histogram = histogram_of(INT64_MIN, 3);
    ck_assert(histogram.count == 3 && histogram.buckets[0] == 3);
    ck_assert(histogram.min == 0 && histogram.max == 0 && histogram.sum == 0);
}
END_TEST

START_TEST(the_sum_does_not_overflow) {
    ck_assert(histogram_of((int64_t)3 << 60, (uint64_t)5 << 40).sum == 15 * 0x1p100);
    ck_assert(histogram_of(INT64_MAX, UINT64_MAX).sum == 0x1p127);
    ck_assert(histogram_of((int64_t)1 << 62, 1).sum == 0x1p62);
    for (int i = 1; i < 16; i++)
        weft_recorder_add(&recorder, (int64_t)1 << 62, 1);
    weft_histogram histogram = recorded();
    ck_assert(histogram.sum == 0x1p66 && weft_histogram_mean(&histogram) == 0x1p62);
}
END_TEST

START_TEST(merging_and_reading_add_to_what_is_there) {
    weft_histogram all = {0};
    weft_histogram middle = histogram_of(9, 2);
    weft_histogram_merge(&all, &middle);
    weft_histogram_merge(&all, &(weft_histogram){0});
    weft_histogram_merge(&all, NULL);
    weft_histogram_merge(NULL, &all);
    ck_assert(all.count == 2 && all.min == 9 && all.max == 9);

    weft_histogram high = histogram_of(12, 1);
    weft_histogram_merge(&all, &high);
    ck_assert_int_eq(histogram_of(4, 3).count, 3);
    weft_recorder_read(&recorder, &all);
    weft_histogram_merge(&all, &all);
    ck_assert(all.count == 12 && all.min == 4 && all.max == 12 && all.sum == 84);
    ck_assert(all.buckets[4] == 6 && all.buckets[9] == 4 && all.buckets[12] == 2);
}
END_TEST

enum { WRITERS = 3, VALUES = SCALED(200000) };

static void *record_values(void *unused) {
    for (int value = 1; value <= VALUES; value++)
        weft_recorder_add(&recorder, value, 2);
    return unused;
}

START_TEST(a_read_is_consistent_while_others_add) {
    pthread_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        writers[i] = start_thread(record_values, NULL);
    for (uint64_t count = 0; count < (uint64_t)2 * WRITERS * VALUES;) {
        weft_histogram seen = recorded();
        count = 0;
        for (size_t i = 0; i <= LAST; i++)
            count += seen.buckets[i];
        REQUIRE(seen.count == count && seen.min <= seen.max && seen.max <= VALUES);
    }
    for (int i = 0; i < WRITERS; i++)
        join_thread(writers[i]);
    weft_histogram histogram = recorded();
    ck_assert(histogram.min == 1 && histogram.max == VALUES);
    ck_assert(weft_histogram_mean(&histogram) == (VALUES + 1) / 2.0);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("histogram", the_buckets_tile_the_values, an_empty_one_gives_zero,
                 small_values_are_exact, a_decimal_percent_does_not_round_up_to_the_next_rank,
                 percentiles_are_within_a_sixteenth, percentiles_stay_between_min_and_max,
                 a_negative_value_counts_as_zero, the_sum_does_not_overflow,
                 merging_and_reading_add_to_what_is_there, a_read_is_consistent_while_others_add);
}
