/* Turns sites into files and lines, by asking addr2line. Without it they print as addresses. */
#define _GNU_SOURCE
#include "state.h"

#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool tried;
static pid_t child;
static FILE *answers;

static void start(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    char program[32];
    (void)snprintf(program, sizeof program, "/proc/%d/exe", (int)getpid());
    char *argv[] = {"addr2line", "-f", "-e", program, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (posix_spawnp(&child, argv[0], &actions, NULL, argv, environ) == 0)
        answers = fdopen(ends[0], "r");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!answers)
        close(ends[0]);
}

static bool ask(sim_site site, char *function, char *place, int size) {
    char question[16];
    int length = snprintf(question, sizeof question, "%x\n", site - 1);
    return send(fileno(answers), question, (size_t)length, MSG_NOSIGNAL) == length &&
           fgets(function, size, answers) && fgets(place, size, answers);
}

void sim_print_site(FILE *out, sim_site site) {
    if (!tried)
        start();
    tried = true;
    char function[1024];
    char place[sizeof function];
    if (!answers || !site || !ask(site, function, place, sizeof place)) {
        fprintf(out, "%#x\n", site);
        return;
    }
    char *discriminator = strstr(place, " (discriminator");
    place[discriminator ? (size_t)(discriminator - place) : strcspn(place, "\n")] = '\0';
    size_t root = strlen(SIM_SOURCE_ROOT);
    fprintf(out, "%s %s", place + (strncmp(place, SIM_SOURCE_ROOT, root) ? 0 : root), function);
}

void sim_symbols_close(void) {
    if (answers) {
        (void)fclose(answers);
        (void)waitpid(child, NULL, 0);
    }
    answers = NULL;
    tried = false;
}
