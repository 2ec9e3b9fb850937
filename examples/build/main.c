/* build: compiles a folder of C files in parallel, and links them. The use of Weft is in graph.c.
 */
#include "common/batch.h"
#include "graph.h"

static const char help[] =
    "Usage: build [OPTION]... SOURCE_DIR OUT_DIR\n"
    "Compiles SOURCE_DIR/*.c, links OUT_DIR/program and draws the run in OUT_DIR/graph.dot.\n"
    "It takes CC, CFLAGS, LDFLAGS and LDLIBS from the environment.\n"
    "\n"
    "  -j, --jobs N       run N compilers at once (default: one for each CPU)\n"
    "  -k, --keep-going   if a file fails, still compile the others\n"
    "  -h, --help         show this help\n";

static int build_folder(weft_pool *pool, const struct batch_options *options,
                        weft_token *interrupted) {
    struct sources sources;
    struct compiler compiler = {0};
    struct folders folders = {0};
    int code = sources_find(&sources, options->input);
    if (code == 0)
        code = compiler_init(&compiler);
    if (code == 0)
        code = folders_create(&folders, "build", options->output);
    if (code == 0)
        code = build_program(
            pool, &(struct build){&sources, &compiler, &folders, interrupted, options->keep_going});
    folders_remove(&folders);
    compiler_free(&compiler);
    sources_free(&sources);
    if (code == STATUS_COMPILE || code == STATUS_LINK)
        return weft_fail(code, "failed, so %s is not updated",
                         path_in(options->output, "program").text);
    return code;
}

int main(int argc, char **argv) {
    return batch_main(&(struct batch){"build", "SOURCE_DIR", help, build_folder}, argc, argv);
}
