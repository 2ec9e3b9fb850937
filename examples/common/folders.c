#include "folders.h"

#include "status.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct path path_in(const char *folder, const char *name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

/* `path` is empty after a failure. */
static int make_unique(char path[PATH_MAX], const char *parent, const char *prefix,
                       const char *name) {
    char absolute[PATH_MAX];
    if (realpath(parent, absolute) != NULL) {
        if (snprintf(path, PATH_MAX, "%s/%s%s-XXXXXX", absolute, prefix, name) >= PATH_MAX)
            errno = ENAMETOOLONG;
        else if (mkdtemp(path) != NULL)
            return 0;
    }
    *path = '\0';
    return fail_on_file(STATUS_STORAGE, "write in", parent);
}

int folders_create(struct folders *folders, const char *program, const char *output) {
    *folders = (struct folders){
        .program = program, .output = output, .made_output = mkdir(output, 0777) == 0};
    if (!folders->made_output && errno != EEXIST)
        return fail_on_file(STATUS_STORAGE, "create", output);
    int code = make_unique(folders->staging, output, ".", program);
    if (code != 0)
        return code;
    const char *temporary = getenv("TMPDIR");
    return make_unique(folders->work, temporary && *temporary ? temporary : "/tmp", "", program);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static void remove_tree(const char *program, const char *path) {
    if (*path != '\0' && nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS) != 0)
        fprintf(stderr, "%s: warning: cannot remove %s: %s\n", program, path, strerror(errno));
}

void folders_remove(const struct folders *folders) {
    remove_tree(folders->program, folders->work);
    remove_tree(folders->program, folders->staging);
    if (folders->made_output)
        rmdir(folders->output); /* refuses if it has results */
}
