#include "draft.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char final_path[PATH_MAX];
static char draft_path[PATH_MAX + sizeof "pgzip-partial-XXXXXX"];
static volatile sig_atomic_t draft_exists;

/* Weft's workers block these signals, so the handler always interrupts the main thread. */
static void discard_and_die(int signal_number) {
    draft_discard();
    raise(signal_number);
}

static void discard_on(int signal_number) {
    struct sigaction action;
    sigaction(signal_number, NULL, &action);
    if (action.sa_handler == SIG_IGN) /* as under nohup */
        return;
    action.sa_handler = discard_and_die;
    action.sa_flags = (int)SA_RESETHAND;
    sigaction(signal_number, &action, NULL);
}

/* The draft goes beside the file that `path` leads to, as rename cannot cross file systems. */
static bool choose_paths(const char *path) {
    if (realpath(path, final_path) == NULL) {
        if (errno != ENOENT)
            return false;
        snprintf(final_path, sizeof final_path, "%s", path);
    }
    const char *slash = strrchr(final_path, '/');
    int folder_length = slash != NULL ? (int)(slash + 1 - final_path) : 0;
    snprintf(draft_path, sizeof draft_path, "%.*spgzip-partial-XXXXXX", folder_length, final_path);
    return true;
}

FILE *draft_open(const char *path, mode_t mode) {
    if (!choose_paths(path))
        return NULL;
    discard_on(SIGHUP);
    discard_on(SIGINT);
    discard_on(SIGTERM);

    int descriptor = mkstemp(draft_path);
    if (descriptor < 0)
        return NULL;
    draft_exists = true;

    mode_t mask = umask(0); /* the only way to read it */
    umask(mask);
    fchmod(descriptor, mode & ~mask); /* where this fails, the file just stays private */
    return fdopen(descriptor, "wb");
}

bool draft_publish(void) {
    if (draft_exists && rename(draft_path, final_path) != 0)
        return false;
    draft_exists = false;
    return true;
}

void draft_discard(void) {
    if (draft_exists)
        unlink(draft_path);
    draft_exists = false;
}
