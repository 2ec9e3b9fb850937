/* Where the files are. Passing ones go in the work folder. Results are written in the staging
 * folder, and move to the output folder only when the run is over. */
#ifndef EXAMPLES_FOLDERS_H
#define EXAMPLES_FOLDERS_H

#include <limits.h>
#include <stdbool.h>

/* Has room for a file's name after any folder's, so it is the system that refuses a long path. */
struct path {
    char text[PATH_MAX + NAME_MAX + 8];
};

struct path path_in(const char *folder, const char *name);

struct folders {
    char work[PATH_MAX];    /* under TMPDIR; absolute, so no program takes it for an option */
    char staging[PATH_MAX]; /* hidden in the output folder, as rename cannot cross file systems */
    const char *program, *output;
    bool made_output;
};

/* They are named after `program`. Remove them whether or not this succeeds. */
int folders_create(struct folders *folders, const char *program, const char *output);

/* Removes the work and staging folders, and an output folder that we made and never filled. Nothing
 * may still be writing there. It only warns of a failure, so the last error stays. */
void folders_remove(const struct folders *folders);

#endif
