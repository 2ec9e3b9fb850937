/* The C files in a folder. */
#ifndef BUILD_SOURCES_H
#define BUILD_SOURCES_H

#include "common/folders.h"

#include <dirent.h>
#include <stddef.h>

struct sources {
    const char *folder;
    struct dirent **files; /* sorted by name */
    size_t count;
};

/* Finds what a shell's *.c does, less folders and devices, and fails if there is none. Free them
 * whether or not this succeeds. */
int sources_find(struct sources *sources, const char *folder);
void sources_free(struct sources *sources);

/* A path that no compiler takes for an option or a response file. */
struct path sources_path(const struct sources *sources, size_t index);

#endif
