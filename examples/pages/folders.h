/* Where the files are. A page is rendered into the work folder and compressed into the staging
 * folder, and moves to the output folder only when the run is over. */
#ifndef PAGES_FOLDERS_H
#define PAGES_FOLDERS_H

#include <limits.h>
#include <stdbool.h>

/* Has room for a name of ours after any folder's, so it is the system that refuses a long path. */
struct path {
    char text[PATH_MAX + 64];
};

struct folders {
    char work[PATH_MAX];    /* under TMPDIR; absolute, so no program takes it for an option */
    char staging[PATH_MAX]; /* hidden in the output folder, as rename cannot cross file systems */
    const char *output;
    bool made_output;
};

/* Remove them whether or not this succeeds. */
int folders_create(struct folders *folders, const char *output);

/* Removes the work and staging folders, and an output folder that we made and never filled. Nothing
 * may still be writing there. It only warns of a failure, so the last error stays. */
void folders_remove(const struct folders *folders);

#endif
