/* The command line of every contender. */
#include "rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

/* A line for each row: its name, then the variants that run it. */
static void list_rows(void) {
    for (const struct row *row = rows; row->name; row++) {
        printf("%s", row->name);
        struct trial trial;
        for (const struct variant *variant = variants; variant->name; variant++) {
            if (trial_init(&trial, row, variant))
                printf(" %s", variant->name);
        }
        printf("\n");
    }
}

/* A NULL `variant_name` means the first variant that runs the row. */
static bool find_trial(struct trial *trial, const char *row_name, const char *variant_name) {
    const struct row *row = rows;
    while (row->name && strcmp(row->name, row_name) != 0)
        row++;
    for (const struct variant *variant = variants; row->name && variant->name; variant++) {
        bool wanted = !variant_name || strcmp(variant->name, variant_name) == 0;
        if (wanted && trial_init(trial, row, variant))
            return true;
    }
    return false;
}

/* Starts the program over if it has to, as some libraries read their settings before main. */
static void apply_environment(const char *const *pairs, char **argv) {
    bool changed = false;
    for (; pairs && pairs[0]; pairs += 2) {
        if (!getenv(pairs[0])) {
            require(setenv(pairs[0], pairs[1], 1) == 0, "the environment is set");
            changed = true;
        }
    }
    if (changed) {
        execvp(argv[0], argv);
        fail("the program restarts");
    }
}

static int run_trial(void *arg) {
    const struct trial *trial = arg;
    trial->row->workload(trial);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        list_rows();
        return EXIT_SUCCESS;
    }
    static _Alignas(128) struct trial trial;
    if (argc < 2 || argc > 3 || !find_trial(&trial, argv[1], argv[2])) {
        (void)fprintf(stderr, "usage: %s ROW [VARIANT], as --list shows them\n", argv[0]);
        return EXIT_USAGE;
    }
    const struct variant *variant = trial.variant;
    apply_environment(variant->environment, argv);
    if (variant->start && !(trial.row->flags & OWN_LIFETIME))
        variant->start();
    if (variant->enter && (trial.row->flags & ENTER))
        variant->enter((struct task){run_trial, &trial});
    else
        run_trial(&trial);
    /* Skips destructors, which would run while the library's threads do. */
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
