/* A build as a graph: a node for each source, and one that links once they have all completed. */
#ifndef BUILD_GRAPH_H
#define BUILD_GRAPH_H

#include "compiler.h"
#include "sources.h"

#include <weft/weft.h>

struct build {
    const struct sources *sources;
    const struct compiler *compiler;
    const struct folders *folders;
    weft_token *interrupted;
    bool keep_going;
};

/* Puts `program` in the output folder if all goes well. Unless interrupted, it also puts
 * `graph.dot` there and prints a summary. */
int build_program(weft_pool *pool, const struct build *build);

#endif
