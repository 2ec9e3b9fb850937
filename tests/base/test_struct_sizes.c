/* Programs built against other versions of the headers pass structs of other sizes. Here the
 * fields beyond the given size hold values that would show if they were read. */
#include "flow/dags.h"

#include <string.h>

static void never_done(void *unused, const weft_outcome *outcome) {
    (void)outcome;
    never_runs(unused);
}

START_TEST(a_smaller_pool_config_gets_defaults) {
    weft_pool_config config = {.max_workers = 3, .idle_timeout = -1, .done = never_done};
    weft_pool *pool;
    REQUIRE_OK(weft_pool_create_sized(&pool, &config, offsetof(weft_pool_config, idle_timeout)));
    ck_assert_uint_eq(stats_of(pool).max_workers, 3);
    REQUIRE_OK(weft_submit(pool, do_nothing, NULL));
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(a_larger_pool_config_with_its_new_fields_unset_is_accepted) {
    struct {
        weft_pool_config known;
        uint64_t unknown;
    } config = {.known = {.max_workers = 3}};
    weft_pool *pool;
    REQUIRE_OK(weft_pool_create_sized(&pool, &config.known, sizeof config));
    ck_assert_uint_eq(stats_of(pool).max_workers, 3);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(smaller_group_and_task_configs_get_defaults) {
    weft_group_config config = {.name = "old group", .done = never_done};
    weft_task_config task = {.name = "old task", .done = never_done, .copy_size = SIZE_MAX};
    size_t task_size = offsetof(weft_task_config, done);
    weft_group *group;
    REQUIRE_OK(weft_group_create_sized(&group, NULL, &config, offsetof(weft_group_config, done)));
    REQUIRE_OK(weft_group_submit(group, fail_plainly, NULL));
    REQUIRE_EQ(weft_group_wait(group), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "old group");

    REQUIRE_OK(weft_group_submit_with_sized(group, fail_plainly, NULL, &task, task_size));
    REQUIRE_EQ(weft_group_destroy(group), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "old task");

    REQUIRE_OK(weft_submit_with_sized(NULL, fail_plainly, NULL, &task, task_size));
    REQUIRE_EQ(weft_pool_wait(NULL), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "old task");
}
END_TEST

static int attend_in_pairs(size_t begin, size_t end, unsigned slot, void *meeting) {
    (void)slot;
    REQUIRE_EQ(end - begin, 2);
    return attend(meeting);
}

static int fold_in_pairs(size_t begin, size_t end, void *value, void *meeting) {
    (void)value;
    return attend_in_pairs(begin, end, 0, meeting);
}

static void keep_first(void *value, const void *later, void *unused) {
    (void)value, (void)later, (void)unused;
}

START_TEST(a_smaller_loop_config_gets_defaults) {
    weft_loop_config config = {.grain = 2, .max_threads = 1};
    size_t size = offsetof(weft_loop_config, max_threads);
    struct meeting meetings[2] = {{.size = 2}, {.size = 2}};
    weft_pool *pool = POOL(.max_workers = 2);
    ck_assert_int_eq(weft_for_with_sized(pool, 4, attend_in_pairs, &meetings[0], &config, size), 0);
    char value = 0;
    ck_assert_int_eq(weft_reduce_sized(pool, 4, fold_in_pairs, keep_first, &value, 1, &meetings[1],
                                       &config, size),
                     0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(smaller_map_and_stream_configs_get_defaults) {
    weft_map_config map = {.label = "old map", .timeout = -1};
    weft_stream_config stream = {.label = "old stream", .timeout = -1, .window = SIZE_MAX};
    struct fanout *failing = FANOUT(0, NULL, 1, fail_plainly, NULL, 0);
    REQUIRE_EQ(weft_map_sized(NULL, 1, failing->fn, failing->arg, &map,
                              offsetof(weft_map_config, timeout)),
               TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "old map");
    REQUIRE_EQ(weft_stream_sized(NULL, give_index, work_on_index, sink_index, failing, &stream,
                                 offsetof(weft_stream_config, timeout)),
               TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "old stream");
}
END_TEST

START_TEST(an_older_group_is_not_blocking) {
    struct gate gate = {0};
    struct target to = {POOL(.max_workers = 1), NULL};
    REQUIRE_OK(weft_group_create_sized(&to.group, to.pool, &(weft_group_config){.blocking = true},
                                       offsetof(weft_group_config, blocking)));
    REQUIRE_OK(target_submit(to, stop_at_gate, &gate));
    latch_wait(&gate.entered, 1);
    ck_assert_uint_eq(stats_of(to.pool).blocked_workers, 0);
    open_gate(&gate);
    REQUIRE_OK(target_destroy(to));
}
END_TEST

WEFT_PRINTF(3, 4)
static int fail_sized(const weft_error_config *config, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int code = weft_vfail_sized(config, size, TASK_FAILURE, format, arguments);
    va_end(arguments);
    return code;
}

START_TEST(a_smaller_error_config_gets_defaults) {
    weft_error_config config = {.domain = "old", .payload = &config};
    REQUIRE_EQ(fail_sized(&config, offsetof(weft_error_config, payload), "small"), TASK_FAILURE);
    ck_assert_str_eq(weft_error_domain(weft_last_error()), "old");
    ck_assert_ptr_null(weft_error_payload(weft_last_error()));
}
END_TEST

START_TEST(stats_fill_exactly_the_size_given) {
    struct {
        weft_pool_stats known;
        uint64_t unknown;
    } stats;
    memset(&stats, 0xff, sizeof stats);
    weft_pool *pool = POOL(.max_workers = 3);
    REQUIRE_OK(weft_pool_get_stats_sized(pool, &stats.known, offsetof(weft_pool_stats, queued)));
    ck_assert_uint_eq(stats.known.max_workers, 3);
    ck_assert_uint_eq(stats.known.queued, UINT64_MAX);

    REQUIRE_OK(weft_pool_get_stats_sized(pool, &stats.known, sizeof stats));
    ck_assert_uint_eq(stats.known.queued, 0);
    ck_assert_uint_eq(stats.unknown, 0);
    REQUIRE_OK(weft_pool_destroy(pool));
}
END_TEST

START_TEST(older_configs_have_no_levels_and_no_limits) {
    weft_pool_config config = {.max_workers = 2, .priority_count = 99, .aging = -1};
    weft_group_config limits = {.max_running = 1, .measure = true, .priority = 99};
    struct target to;
    REQUIRE_OK(weft_pool_create_sized(&to.pool, &config, offsetof(weft_pool_config, priorities)));
    REQUIRE_OK(weft_group_create_sized(&to.group, to.pool, &limits,
                                       offsetof(weft_group_config, max_running)));
    struct meeting meeting = {.size = 2};
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(target_submit(to, attend, &meeting));
    REQUIRE_INVALID(weft_group_get_metrics(to.group, &(weft_metrics){0}), "measure");
    REQUIRE_OK(target_destroy(to));
}
END_TEST

static int get_metrics(int subject, struct target of, weft_metrics *metrics, size_t size) {
    if (subject == 0)
        return weft_pool_get_metrics_sized(of.pool, metrics, size);
    return subject == 1 ? weft_priority_get_metrics_sized(of.pool, 0, metrics, size)
                        : weft_group_get_metrics_sized(of.group, metrics, size);
}

START_TEST(metrics_fill_exactly_the_size_given) {
    struct target of = {NULL, GROUP(NULL, .measure = true)};
    REQUIRE_OK(target_submit(of, do_nothing, NULL));
    REQUIRE_OK(target_wait(of));
    for (int subject = 0; subject < 3; subject++) {
        struct {
            weft_metrics known;
            uint64_t unknown;
        } metrics;
        memset(&metrics, 0xff, sizeof metrics);
        REQUIRE_OK(get_metrics(subject, of, &metrics.known, offsetof(weft_metrics, failed)));
        ck_assert(metrics.known.finished == 1 && metrics.known.failed == UINT64_MAX);
        REQUIRE_OK(get_metrics(subject, of, &metrics.known, sizeof metrics));
        ck_assert(metrics.known.failed == 0 && metrics.unknown == 0);
    }
    REQUIRE_OK(weft_group_destroy(of.group));
}
END_TEST

START_TEST(smaller_graph_configs_get_defaults) {
    weft_dag_config config = {.name = "old graph", .on_failure = 99, .measure = true};
    weft_node_config node = {AFTER(0), .on_failure = 99, .timeout = -1};
    weft_dag_run_config run = {TARGETS(1), .timeout = -1};
    size_t run_size = offsetof(weft_dag_run_config, timeout);
    weft_dag *dag;
    REQUIRE_OK(weft_dag_create_sized(&dag, NULL, &config, offsetof(weft_dag_config, on_failure)));
    add_node(dag, NULL, do_nothing, NULL);
    REQUIRE_OK(weft_dag_add_with_sized(dag, NULL, NULL, fail_plainly, NULL, &node,
                                       offsetof(weft_node_config, on_failure)));
    add_node(dag, NULL, never_runs, NULL);
    REQUIRE_EQ(weft_dag_run_with_sized(dag, &run, run_size), TASK_FAILURE);
    ck_assert_str_eq(weft_failure_at(0)->label, "old graph");
    REQUIRE_OK(weft_dag_start_sized(dag, NULL, &run, run_size));
    REQUIRE_EQ(weft_dag_wait(dag), TASK_FAILURE);
    REQUIRE_STATES(dag, "CF.");
    ck_assert(!dag_stats_of(dag).is_measured);
    weft_dag_destroy(dag);
}
END_TEST

START_TEST(a_graphs_answers_fill_exactly_the_size_given) {
    struct {
        weft_node_info known;
        uint64_t unknown;
    } info;
    struct {
        weft_dag_stats known;
        uint64_t unknown;
    } stats;
    memset(&info, 0xff, sizeof info);
    memset(&stats, 0xff, sizeof stats);
    weft_dag *dag = DAG(NULL, 0);
    add_node(dag, NULL, never_runs, NULL);
    REQUIRE_OK(weft_dag_get_node_sized(dag, 0, &info.known, offsetof(weft_node_info, run_time)));
    REQUIRE_OK(weft_dag_get_stats_sized(dag, &stats.known, offsetof(weft_dag_stats, work_time)));
    ck_assert(info.known.started == 0 && info.known.run_time == -1);
    ck_assert(stats.known.nodes == 1 && stats.known.work_time == -1);

    REQUIRE_OK(weft_dag_get_node_sized(dag, 0, &info.known, sizeof info));
    REQUIRE_OK(weft_dag_get_stats_sized(dag, &stats.known, sizeof stats));
    ck_assert(info.known.run_time == 0 && info.unknown == 0);
    ck_assert(stats.known.work_time == 0 && stats.unknown == 0);
    weft_dag_destroy(dag);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("struct sizes", a_smaller_pool_config_gets_defaults,
                 a_larger_pool_config_with_its_new_fields_unset_is_accepted,
                 smaller_group_and_task_configs_get_defaults, a_smaller_loop_config_gets_defaults,
                 a_smaller_error_config_gets_defaults, stats_fill_exactly_the_size_given,
                 older_configs_have_no_levels_and_no_limits, metrics_fill_exactly_the_size_given,
                 smaller_map_and_stream_configs_get_defaults, an_older_group_is_not_blocking,
                 smaller_graph_configs_get_defaults, a_graphs_answers_fill_exactly_the_size_given);
}
