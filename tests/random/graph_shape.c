/* Checks the answers about a graph's shape. */
#include "graph_audit.h"
#include "graph_calls.h"

#include <stdlib.h>
#include <string.h>

struct edge_list {
    node_set dependencies[MAX_NODES];
    weft_node last_on;
};

static int note_edge(weft_node node, weft_node on, void *the_list) {
    struct edge_list *list = the_list;
    EXPECT_OF(node, on >= list->last_on && !(list->dependencies[node] & ONLY(on)),
              "each edge is listed once, in rising order of `on`");
    list->dependencies[node] |= ONLY(on);
    list->last_on = on;
    return 0;
}

/* Moves `*text` past the name. */
static weft_node read_name(const char **text) {
    char *end;
    weft_node node = (weft_node)strtoul(*text + 1, &end, 10);
    EXPECT_THAT(node < model.count && **text == (graph.nodes[node].name[0] ? 'n' : '#'),
                "a cycle's nodes are given by name, or else by number");
    *text = end;
    return node;
}

static void audit_cycle_path(const char *message) {
    static const char arrow[] = " -> ";
    const char *text = strrchr(message, ':');
    EXPECT_THAT(text, "the message has the cycle's path");
    text += strlen(": ");
    weft_node first = read_name(&text);
    weft_node last = first;
    node_set visited = 0;
    while (strncmp(text, arrow, strlen(arrow)) == 0) {
        text += strlen(arrow);
        weft_node next = read_name(&text);
        EXPECT_OF(last, model.dependencies[last] & ONLY(next) & ~visited,
                  "each node of a cycle depends on the next, which is new");
        visited |= ONLY(next);
        last = next;
    }
    EXPECT_THAT(visited && last == first, "a cycle ends where it began");
}

void audit_shape(void) {
    struct edge_list list = {0};
    EXPECT_THAT(weft_dag_size(world.dag) == model.count, "the size is the count of nodes");
    EXPECT_THAT(weft_dag_each_edge(world.dag, note_edge, &list) == 0 &&
                    memcmp(list.dependencies, model.dependencies, sizeof list.dependencies) == 0,
                "the edges are those that were added");
    bool has_cycle;
    EXPECT_THAT(weft_dag_has_cycle(world.dag, &has_cycle) == 0 && has_cycle == model.has_cycle,
                "a cycle is found just if there is one");
    weft_node order[MAX_NODES];
    int wanted = has_cycle ? WEFT_ECYCLE : 0;
    EXPECT_THAT(weft_dag_order(world.dag, order) == wanted && weft_dag_check(world.dag) == wanted,
                "a check and an order fail just for a cycle");
    if (has_cycle)
        audit_cycle_path(weft_error_message(weft_last_error()));
    else
        EXPECT_THAT(memcmp(order, model.order, model.count * sizeof *order) == 0,
                    "the order goes by dependencies, then priority, then number");
    weft_clear_error();
}
