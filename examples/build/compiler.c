#include "compiler.h"

#include "common/bar.h"
#include "common/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int compiler_init(struct compiler *compiler) {
    static const char *const names[VARIABLES] = {"CC", "CFLAGS", "LDFLAGS", "LDLIBS"};
    for (compiler->count = 0; compiler->count < VARIABLES; compiler->count++) {
        const char *name = names[compiler->count], *value = getenv(name);
        if (wordexp(value ? value : "", &compiler->words[compiler->count], WRDE_NOCMD) != 0)
            return weft_fail(STATUS_USAGE, "%s has an open quote, or needs a shell: %s", name,
                             value);
    }
    return 0;
}

void compiler_free(struct compiler *compiler) {
    for (size_t i = 0; i < compiler->count; i++)
        wordfree(&compiler->words[i]);
}

struct command {
    char *const *inputs;
    size_t input_count;
    const char *output;
    bool links;
};

static const char **append(const char **end, char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        *end++ = words[i];
    return end;
}

/* CC CFLAGS -c -o OUTPUT INPUT, or CC CFLAGS LDFLAGS -o OUTPUT INPUT... LDLIBS */
static const char **spell_out(const wordexp_t *words, const struct command *command) {
    size_t room = command->input_count + 5;
    for (size_t i = 0; i < VARIABLES; i++)
        room += words[i].we_wordc;
    const char **argv = calloc(room, sizeof *argv);
    if (!argv)
        return NULL;
    const char **end = append(argv, words[CC].we_wordv, words[CC].we_wordc);
    if (end == argv)
        *end++ = "cc";
    end = append(end, words[CFLAGS].we_wordv, words[CFLAGS].we_wordc);
    if (command->links)
        end = append(end, words[LDFLAGS].we_wordv, words[LDFLAGS].we_wordc);
    else
        *end++ = "-c";
    *end++ = "-o";
    *end++ = command->output;
    end = append(end, command->inputs, command->input_count);
    if (command->links)
        append(end, words[LDLIBS].we_wordv, words[LDLIBS].we_wordc);
    return argv;
}

/* For a compiler that has ended by itself. */
static int judge(const struct command *command, const weft_process_result *result) {
    char why[64];
    if (result->truncated)
        snprintf(why, sizeof why, "printed too much");
    else if (result->signal != 0)
        snprintf(why, sizeof why, "was killed by signal %d", result->signal);
    else if (result->exit_code != 0)
        snprintf(why, sizeof why, "exited with %d", result->exit_code);
    else if (access(command->output, F_OK) != 0)
        snprintf(why, sizeof why, "wrote no output");
    else
        return 0;
    if (command->links)
        return weft_fail(STATUS_LINK, "cannot link: the compiler %s", why);
    return weft_fail(STATUS_COMPILE, "cannot compile %s: the compiler %s", *command->inputs, why);
}

static void print_diagnostics(const weft_process_result *result, int code) {
    flockfile(stderr);
    bar_erase();
    fwrite(result->out, 1, result->out_size, stderr);
    fwrite(result->err, 1, result->err_size, stderr);
    if (code != 0)
        fprintf(stderr, "build: %s\n", weft_error_message(weft_last_error()));
    funlockfile(stderr);
}

static bool is_unusable_program(const weft_error *error) {
    int number = weft_error_code(weft_error_find(error, WEFT_DOMAIN_ERRNO));
    return number == ENOENT || number == ENOTDIR || number == EACCES || number == ENOEXEC;
}

static int run(const struct compiler *compiler, const struct command *command) {
    const char **argv = spell_out(compiler->words, command);
    if (!argv)
        return weft_fail(WEFT_ENOMEM, "out of memory");
    weft_process_result result;
    int code = weft_process_run(argv, NULL, &result);
    if (code == 0 || code == WEFT_EPROCESS) {
        code = judge(command, &result);
        print_diagnostics(&result, code);
    } else if (code == WEFT_ESYSTEM && is_unusable_program(weft_last_error())) {
        code = weft_fail(STATUS_NO_COMPILER, "%s; set CC to a C compiler",
                         weft_error_message(weft_last_error()));
    }
    weft_process_result_free(&result);
    free(argv);
    return code;
}

int compiler_compile(const struct compiler *compiler, const char *source, const char *object) {
    return run(compiler, &(struct command){(char *const[]){(char *)source}, 1, object, false});
}

int compiler_link(const struct compiler *compiler, char *const *objects, size_t count,
                  const char *program) {
    return run(compiler, &(struct command){objects, count, program, true});
}
