#include "sources.h"

#include "common/status.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct path sources_path(const struct sources *sources, size_t index) {
    const char *folder = sources->folder;
    struct path path;
    snprintf(path.text, sizeof path.text, "%s%s%s%s", strchr("-@", *folder) ? "./" : "", folder,
             folder[strlen(folder) - 1] == '/' ? "" : "/", sources->files[index]->d_name);
    return path;
}

static int has_c_name(const struct dirent *file) {
    return fnmatch("*.c", file->d_name, FNM_PERIOD) == 0;
}

int sources_find(struct sources *sources, const char *folder) {
    *sources = (struct sources){.folder = folder};
    int found = scandir(folder, &sources->files, has_c_name, alphasort);
    if (found < 0)
        return fail_on_file(STATUS_NO_INPUT, "read the folder", folder);

    /* A broken link stays, for the compiler to complain of. */
    for (size_t i = 0; i < (size_t)found; i++) {
        struct stat status;
        if (stat(sources_path(sources, i).text, &status) != 0 || S_ISREG(status.st_mode))
            sources->files[sources->count++] = sources->files[i];
        else
            free(sources->files[i]);
    }
    return sources->count > 0 ? 0 : weft_fail(STATUS_NO_INPUT, "no C files (*.c) in %s", folder);
}

void sources_free(struct sources *sources) {
    for (size_t i = 0; i < sources->count; i++)
        free(sources->files[i]);
    free(sources->files);
}
