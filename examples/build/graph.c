#include "graph.h"

#include "common/bar.h"
#include "common/status.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <weft/observe/dag.h>

/* Node N compiles source N, and the last node links. */
struct graph {
    const struct build *build;
    weft_dag *dag;
    atomic_size_t ended;
};

/* ---- The nodes ---- */

/* Its result is the object's path, which has a number in place of the source's name. */
static int compile(void *arg) {
    const struct build *build = arg;
    weft_node node = weft_dag_current(NULL);
    char name[32];
    snprintf(name, sizeof name, "%u.o", node);
    char *object = strdup(path_in(build->folders->work, name).text);
    if (!object)
        return weft_fail(WEFT_ENOMEM, "out of memory");
    int code = weft_dag_set_result("path", object, free);
    return code
               ? code
               : compiler_compile(build->compiler, sources_path(build->sources, node).text, object);
}

static int link_objects(void *arg) {
    const struct build *build = arg;
    weft_dag *dag;
    weft_node count = weft_dag_current(&dag);
    char **objects = calloc(count, sizeof *objects);
    if (!objects)
        return weft_fail(WEFT_ENOMEM, "out of memory");
    int code = 0;
    for (weft_node node = 0; node < count && code == 0; node++) {
        void *object;
        code = weft_dag_get_result(dag, node, "path", &object);
        objects[node] = object;
    }
    if (code == 0)
        code = compiler_link(build->compiler, objects, count,
                             path_in(build->folders->staging, "program").text);
    free(objects);
    return code;
}

static void show_progress(weft_node node, weft_node_state from, weft_node_state to, void *arg) {
    (void)node, (void)from;
    struct graph *graph = arg;
    flockfile(stderr); /* so that the bar never goes back */
    graph->ended += to != WEFT_NODE_READY && to != WEFT_NODE_RUNNING;
    bar_draw(graph->ended, weft_dag_size(graph->dag), NULL);
    funlockfile(stderr);
}

static int plan(struct graph *graph, weft_pool *pool) {
    const struct build *build = graph->build;
    const weft_dag_config config = {
        .name = "build",
        .on_failure = build->keep_going ? WEFT_DAG_CONTINUE : WEFT_DAG_FAIL_FAST,
        .on_state = show_progress,
        .on_state_arg = graph,
        .measure = true,
    };
    int code = weft_dag_create(&graph->dag, pool, &config);
    weft_node count = (weft_node)build->sources->count;
    for (weft_node node = 0; node < count && code == 0; node++)
        code = weft_dag_add(graph->dag, NULL, build->sources->files[node]->d_name, compile,
                            (void *)build);
    if (code == 0)
        code = weft_dag_add(graph->dag, NULL, "link", link_objects, (void *)build);
    for (weft_node node = 0; node < count && code == 0; node++)
        code = weft_dag_depend(graph->dag, count, node);
    return code;
}

/* ---- Afterwards ---- */

static int print_summary(weft_dag *dag) {
    weft_dag_stats stats;
    weft_node path[2]; /* a compile, and the link */
    size_t length = 0;
    int code = weft_dag_get_stats(dag, &stats);
    if (code != 0 || (code = weft_dag_critical_path(dag, path, 2, &length)) != 0)
        return code;

    for (weft_node_state state = 0; state < WEFT_NODE_STATES; state++)
        if (stats.by_state[state] > 0)
            printf("%zu %s, ", stats.by_state[state], weft_node_state_name(state));
    printf("in %.2f s: %.2f s of work, %.0f%% parallel efficiency\n", (double)stats.wall_time / 1e9,
           (double)stats.work_time / 1e9, 100 * stats.efficiency);
    printf("critical path, %.2f s:", (double)stats.critical_time / 1e9);
    weft_node_info info;
    for (size_t i = 0; i < length && (code = weft_dag_get_node(dag, path[i], &info)) == 0; i++)
        printf("%s %s (%.2f s)", i > 0 ? " ->" : "", info.name, (double)info.run_time / 1e9);
    putchar('\n');
    return code;
}

static int publish(const struct folders *folders, const char *name) {
    struct path to = path_in(folders->output, name);
    if (rename(path_in(folders->staging, name).text, to.text) != 0)
        return fail_on_file(STATUS_STORAGE, "create", to.text);
    return 0;
}

static int write_dot(weft_dag *dag, const struct folders *folders) {
    FILE *file = fopen(path_in(folders->staging, "graph.dot").text, "w");
    if (!file)
        return fail_on_file(STATUS_STORAGE, "write in", folders->output);
    int code = weft_dag_write_dot(dag, file);
    if (code == WEFT_ESYSTEM)
        code = weft_fail(STATUS_STORAGE, "%s: %s", folders->output,
                         weft_error_message(weft_last_error()));
    if (fclose(file) != 0 && code == 0)
        code = fail_on_file(STATUS_STORAGE, "write in", folders->output);
    return code ? code : publish(folders, "graph.dot");
}

static int run(weft_dag *dag, const struct build *build) {
    int outcome = weft_dag_run_with(dag, &(weft_dag_run_config){.token = build->interrupted});
    bar_erase();
    bool is_worth_a_report = outcome == 0 || outcome == STATUS_COMPILE || outcome == STATUS_LINK;
    if (!is_worth_a_report || weft_interrupt_signal() != 0)
        return outcome;
    int code = outcome == 0 ? publish(build->folders, "program") : 0;
    if (code == 0)
        code = write_dot(dag, build->folders);
    if (code == 0)
        code = print_summary(dag);
    return code ? code : outcome;
}

int build_program(weft_pool *pool, const struct build *build) {
    struct graph graph = {.build = build};
    int code = plan(&graph, pool);
    if (code == 0)
        code = run(graph.dag, build);
    weft_dag_destroy(graph.dag);
    return code;
}
