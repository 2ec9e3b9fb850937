/* A graph and its latest run, as DOT for Graphviz or as JSON. These are in libweft-observe
 * (pkg-config weft-observe), and <weft/weft.h> does not include them.
 *
 *     int code = weft_dag_run(dag);
 *     if (weft_dag_write_dot(dag, file) != 0)
 *         fprintf(stderr, "%s\n", weft_error_message(weft_last_error()));
 *
 * Any thread may export, during a run too: the output is then well-formed, but its parts are not
 * all read at the same instant. The graph must not change, begin a run or be destroyed meanwhile.
 * It may have a cycle, and need not have run.
 *
 * The output is UTF-8 and ends with a newline, whatever the names, the messages and the locale.
 * Time and memory are in proportion to the graph's size. The memory is malloc's, even after
 * weft_set_allocator.
 *
 * Each call fails with WEFT_EINVAL for a NULL argument, or with WEFT_ENOMEM or WEFT_EFORKED. */
#ifndef WEFT_OBSERVE_DAG_H
#define WEFT_OBSERVE_DAG_H

#include <stdio.h>
#include <weft/dag_inspect.h>

WEFT_BEGIN_DECLS

/* A node's ID is its number, and its fill color shows its state. Its label has its name, or "#" and
 * its number; its state; its run time, with `measure`; and its error's message. Edges point from a
 * dependency to its dependent. The critical path is bold and blue. For style sheets, the `class`
 * attribute has the state and "critical".
 *
 * A name or a message is wrapped at 64 characters, and ends in an ellipsis after 512. A byte that
 * is not part of a printable character shows as \xNN. */
WEFT_API WEFT_MUST_CHECK int weft_dag_write_dot(weft_dag *dag, FILE *file);

/* One object; docs/graphs.md lists its fields. Names and messages are whole, with U+FFFD for each
 * byte that is not valid UTF-8. */
WEFT_API WEFT_MUST_CHECK int weft_dag_write_json(weft_dag *dag, FILE *file);

/* Those two flush `file` and leave it open. They stop at the first write that fails, with
 * WEFT_ESYSTEM. These two give the same as a string, which the caller passes to free(). On failure
 * `*text` is NULL. */
WEFT_API WEFT_MUST_CHECK int weft_dag_to_dot(weft_dag *dag, char **text);
WEFT_API WEFT_MUST_CHECK int weft_dag_to_json(weft_dag *dag, char **text);

WEFT_END_DECLS

#endif
