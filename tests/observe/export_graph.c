/* Prints a graph for test_formats.py, in the environment's locale:
 *
 *     export_graph dot|json texts TEXT...   a node named each, which fails with it; the graph has
 *                                           the first as its name, and a last node has none
 *     export_graph dot|json states          one in mid-run, with a node in nearly every state
 *     export_graph dot|json canceled        the same, once it has been canceled and has ended
 *     export_graph dot|json chain COUNT     a long one, with the export's cost on stderr
 *     export_graph point                    the locale's decimal point
 */
#include "support/fixtures.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <weft/observe/dag.h>

static int (*write_graph)(weft_dag *dag, FILE *file);
static weft_pool *pool;

static int fail_with_text(void *text) {
    weft_fail_with(&(weft_error_config){.domain = text}, 1, "%s", (char *)text);
    return weft_fail_with(&(weft_error_config){.cause = weft_last_error()}, 2, "%s", (char *)text);
}

static void export_texts(char **texts) {
    weft_dag *dag;
    const weft_dag_config config = {.name = *texts, .on_failure = WEFT_DAG_CONTINUE};
    REQUIRE_OK(weft_dag_create(&dag, pool, &config));
    for (; *texts; texts++)
        REQUIRE_OK(weft_dag_add(dag, NULL, *texts, fail_with_text, *texts));
    REQUIRE_OK(weft_dag_add(dag, NULL, NULL, do_nothing, NULL));
    REQUIRE_EQ(weft_dag_run(dag), 2);
    REQUIRE_OK(write_graph(dag, stdout));
    weft_dag_destroy(dag);
}

static int export_own_graph(void *is_canceling) {
    weft_dag *dag;
    weft_dag_current(&dag);
    if (!*(bool *)is_canceling)
        return write_graph(dag, stdout);
    weft_dag_cancel(dag);
    return weft_check();
}

/* Of the nodes that have ended, 0, 1 and 2 are a chain, so they are critical whatever they take. */
static void export_states(bool is_canceling) {
    static const weft_fn fns[] = {do_nothing,       do_nothing, fail_plainly, never_runs,
                                  export_own_graph, do_nothing, do_nothing};
    static const weft_node edges[][2] = {{0, 1}, {1, 2}, {0, 2}, {0, 2}, {2, 3}, {4, 6}};
    weft_dag *dag;
    const weft_dag_config config = {.on_failure = WEFT_DAG_CONTINUE, .measure = true};
    REQUIRE_OK(weft_dag_create(&dag, pool, &config));
    for (size_t i = 0; i < COUNT_OF(fns); i++)
        REQUIRE_OK(weft_dag_add(dag, NULL, "twin", fns[i], &is_canceling));
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        REQUIRE_OK(weft_dag_depend(dag, edges[i][1], edges[i][0]));
    REQUIRE_EQ(weft_dag_run_with(dag, &(weft_dag_run_config){.max_running = 1}), TASK_FAILURE);
    if (is_canceling)
        REQUIRE_OK(write_graph(dag, stdout));
    weft_dag_destroy(dag);
}

static long peak_kib(void) {
    struct rusage usage;
    REQUIRE_OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

static void export_chain(weft_node count) {
    weft_dag *dag;
    REQUIRE_OK(weft_dag_create(&dag, pool, &(weft_dag_config){.measure = true}));
    for (weft_node node = 0; node < count; node++) {
        REQUIRE_OK(weft_dag_add(dag, NULL, "link", do_nothing, NULL));
        REQUIRE(node == 0 || weft_dag_depend(dag, node, node - 1) == 0);
    }
    REQUIRE_OK(weft_dag_run(dag));
    long kib = peak_kib();
    int64_t began = monotonic_now();
    REQUIRE_OK(write_graph(dag, stdout));
    fprintf(stderr, "%.2f s, %ld MiB more\n", (double)(monotonic_now() - began) / 1e9,
            (peak_kib() - kib) / 1024);
    weft_dag_destroy(dag);
}

int main(int argc, char **argv) {
    REQUIRE(setlocale(LC_NUMERIC, "") != NULL);
    if (argc == 2) {
        fputs(localeconv()->decimal_point, stdout);
        return 0;
    }
    pool = POOL(.max_workers = 2);
    write_graph = strcmp(argv[1], "dot") == 0 ? weft_dag_write_dot : weft_dag_write_json;
    if (strcmp(argv[2], "texts") == 0)
        export_texts(argv + 3);
    else if (strcmp(argv[2], "chain") == 0)
        export_chain((weft_node)strtoul(argv[3], NULL, 10));
    else
        export_states(strcmp(argv[2], "canceled") == 0);
    return weft_pool_destroy(pool);
}
