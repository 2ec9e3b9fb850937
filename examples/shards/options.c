#include "options.h"

#include "common/number.h"

#include <string.h>
#include <weft/weft.h>

const char options_help[] =
    "Usage: shards [OPTION]...\n"
    "Loads a sharded store, closes shard 0 halfway, checks the results and prints metrics.\n"
    "\n"
    "  --shards N     in the store (default 4)\n"
    "  --clients N    threads that send requests (default 4)\n"
    "  --requests N   from each client (default 100000)\n"
    "  --queue N      requests that may wait in a shard (default 32)\n"
    "  --workers N    threads that serve all the shards (default: one for each CPU)\n"
    "  --help         show this help\n";

/* `value` is NULL if the command line ends at `name`. */
static int apply(struct options *options, const char *name, const char *value) {
    const struct {
        const char *name;
        int *number, least, most;
    } known[] = {
        {"--shards", &options->shards, 2, 4096},
        {"--clients", &options->clients, 1, 256},
        {"--requests", &options->requests, 1, 1000000000},
        {"--queue", &options->queue, 1, 1000000},
        {"--workers", &options->workers, 1, WEFT_MAX_THREADS},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(name, known[i].name) != 0)
            continue;
        if (!value)
            return weft_fail(WEFT_EINVAL, "%s needs a value", name);
        return parse_number(name, value, known[i].least, known[i].most, known[i].number);
    }
    return weft_fail(WEFT_EINVAL, "unknown option %s", name);
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.shards = 4, .clients = 4, .requests = 100000, .queue = 32};
    int code = 0;
    for (int i = 1; i < argc && code == 0 && !options->help; i += 2) {
        if (strcmp(argv[i], "--help") == 0)
            options->help = true;
        else
            code = apply(options, argv[i], argv[i + 1]);
    }
    return code;
}
