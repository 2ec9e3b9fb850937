/* The calls and their failures. test_formats.py checks what they write. */
#define _POSIX_C_SOURCE 200809L

#include "support/fixtures.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <weft/observe/dag.h>

static const struct {
    int (*write)(weft_dag *dag, FILE *file);
    int (*to_string)(weft_dag *dag, char **text);
} formats[] = {{weft_dag_write_dot, weft_dag_to_dot}, {weft_dag_write_json, weft_dag_to_json}};
enum { DOT, JSON };

static int recover(const weft_error *failure, void *unused) {
    (void)failure, (void)unused;
    return 0;
}

static int fail_with_cause(void *unused) {
    (void)unused;
    return weft_fail_errno(ENOENT, "no input");
}

/* A tree, in which each node fails and is saved by its fallback. */
static weft_dag *tree_of(weft_node count) {
    weft_dag *dag;
    REQUIRE_OK(weft_dag_create(&dag, NULL, &(weft_dag_config){.measure = true}));
    for (weft_node node = 0; node < count; node++) {
        weft_node parent = node / 2;
        const weft_node_config config = {
            .dependencies = &parent, .dependency_count = node > 0, .fallback = recover};
        REQUIRE_OK(weft_dag_add_with(dag, NULL, "node", fail_with_cause, NULL, &config));
    }
    return dag;
}

static char *text_of(weft_dag *dag, int format) {
    char *text;
    REQUIRE_OK(formats[format].to_string(dag, &text));
    return text;
}

static json_t *parsed(weft_dag *dag) {
    char *text = text_of(dag, JSON);
    json_t *graph = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(graph != NULL);
    free(text);
    return graph;
}

static size_t length_of(const json_t *graph, const char *list) {
    return json_array_size(json_object_get(graph, list));
}

START_TEST(a_file_gets_what_a_string_does) {
    weft_dag *dag = tree_of(100);
    REQUIRE_OK(weft_dag_run(dag));
    char *text = text_of(dag, _i), *written;
    size_t size;
    FILE *file = open_memstream(&written, &size);
    REQUIRE_OK(formats[_i].write(dag, file));
    REQUIRE_EQ(size, strlen(text)); /* set by the flush */
    REQUIRE(strcmp(text, written) == 0);
    REQUIRE_OK(fclose(file));
    free(written);
    free(text);
    weft_dag_destroy(dag);
}
END_TEST

START_TEST(null_is_refused) {
    weft_dag *dag = tree_of(1);
    char *text = "";
    REQUIRE_INVALID(formats[_i].write(NULL, stdout), "NULL");
    REQUIRE_INVALID(formats[_i].write(dag, NULL), "file");
    REQUIRE_INVALID(formats[_i].to_string(dag, NULL), "text");
    REQUIRE_INVALID(formats[_i].to_string(NULL, &text), "NULL");
    REQUIRE(text == NULL);
    weft_dag_destroy(dag);
}
END_TEST

START_TEST(a_full_disk_is_reported) {
    static const int modes[] = {_IOFBF, _IOLBF, _IONBF};
    for (weft_node count = 1; count <= 1000; count *= 1000) {
        weft_dag *dag = tree_of(count);
        for (size_t i = 0; i < COUNT_OF(modes); i++) {
            FILE *file = fopen("/dev/full", "w");
            REQUIRE(file != NULL && setvbuf(file, NULL, modes[i], BUFSIZ) == 0);
            REQUIRE_ERROR(formats[_i].write(dag, file), WEFT_ESYSTEM, "cannot write");
            REQUIRE_EQ(weft_error_code(weft_error_cause(weft_last_error())), ENOSPC);
            fclose(file);
        }
        weft_dag_destroy(dag);
    }
}
END_TEST

START_TEST(a_write_may_fail_at_any_byte) {
    weft_dag *dag = tree_of(3);
    char *text = text_of(dag, _i);
    for (size_t room = strlen(text) - 1; room > 0; room--) {
        FILE *file = fmemopen(text, room, "w");
        REQUIRE(file != NULL && setvbuf(file, NULL, _IONBF, 0) == 0);
        REQUIRE_ERROR(formats[_i].write(dag, file), WEFT_ESYSTEM, "cannot write");
        fclose(file);
    }
    free(text);
    weft_dag_destroy(dag);
}
END_TEST

static size_t allocations_left;

static void *allocate_until_spent(size_t size) {
    if (allocations_left == 0)
        return NULL;
    allocations_left--;
    return malloc(size);
}

START_TEST(jansson_may_run_out_of_memory_anywhere) {
    weft_dag *dag = tree_of(2);
    REQUIRE_OK(weft_dag_run(dag));
    char *whole = text_of(dag, JSON), *text;
    json_set_alloc_funcs(allocate_until_spent, free);
    size_t allowed = 0;
    for (int code; (code = weft_dag_to_json(dag, &text)) != 0; allocations_left = ++allowed)
        REQUIRE(code == WEFT_ENOMEM && text == NULL);
    REQUIRE(allowed > 0 && strcmp(text, whole) == 0);
    free(text);
    free(whole);
    weft_dag_destroy(dag);
}
END_TEST

START_TEST(an_empty_graph_has_empty_lists) {
    weft_dag *dag = tree_of(0);
    char *text = text_of(dag, DOT);
    REQUIRE(strstr(text, "digraph") == text && strstr(text, "fillcolor") == NULL);
    json_t *graph = parsed(dag);
    REQUIRE_OK(json_unpack(graph, "{s[!] s[!] s[!]}", "nodes", "edges", "critical_path"));
    json_decref(graph);
    free(text);
    weft_dag_destroy(dag);
}
END_TEST

START_TEST(a_cycle_can_be_looked_at) {
    weft_dag *dag = tree_of(2);
    REQUIRE_OK(weft_dag_depend(dag, 0, 1));
    REQUIRE_EQ(weft_dag_run(dag), WEFT_ECYCLE);
    char *text = text_of(dag, DOT);
    REQUIRE(strstr(text, "0 -> 1;") && strstr(text, "1 -> 0;"));
    json_t *graph = parsed(dag);
    REQUIRE(length_of(graph, "edges") == 2 && length_of(graph, "critical_path") == 0);
    json_decref(graph);
    free(text);
    weft_dag_destroy(dag);
}
END_TEST

START_TEST(a_fallback_shows_beside_the_error) {
    weft_dag *dag = tree_of(1);
    REQUIRE_OK(weft_dag_run(dag));
    json_t *graph = parsed(dag);
    int used_fallback, cause;
    REQUIRE_OK(json_unpack(graph, "{s[{sb s{s[{si}]}}] s{sn}}", "nodes", "used_fallback",
                           &used_fallback, "error", "causes", "code", &cause, "statistics",
                           "failed_node"));
    REQUIRE(used_fallback && cause == ENOENT);
    json_decref(graph);
    weft_dag_destroy(dag);
}
END_TEST

/* Each round exports straight after the start, when the last run's errors have just gone. */
START_TEST(exports_race_with_runs) {
    enum { NODES = 300 };
    weft_dag *dag = tree_of(NODES);
    for (int round = 0; round < 20; round++) {
        REQUIRE_OK(weft_dag_start(dag, NULL, NULL));
        char *text = round % 2 ? text_of(dag, DOT) : NULL;
        REQUIRE(!text || strcmp(text + strlen(text) - 4, ";\n}\n") == 0);
        json_t *graph = parsed(dag);
        REQUIRE(length_of(graph, "nodes") == NODES && length_of(graph, "edges") == NODES - 1);
        json_decref(graph);
        free(text);
        REQUIRE_OK(weft_dag_wait(dag));
    }
    weft_dag_destroy(dag);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        SUITE("observe_dag", jansson_may_run_out_of_memory_anywhere, an_empty_graph_has_empty_lists,
              a_cycle_can_be_looked_at, a_fallback_shows_beside_the_error, exports_race_with_runs);
    SUITE_ADD_LOOPS(suite, COUNT_OF(formats), a_file_gets_what_a_string_does, null_is_refused,
                    a_full_disk_is_reported, a_write_may_fail_at_any_byte);
    return suite;
}
