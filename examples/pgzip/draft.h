/* A file that gets its name only once it is whole, so that a failure or an interrupt leaves what
 * was there before. A process has at most one, since a signal handler must find it. */
#ifndef PGZIP_DRAFT_H
#define PGZIP_DRAFT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Starts the file that is to become `path`. NULL, with errno set, on failure. */
FILE *draft_open(const char *path, mode_t mode);

/* Gives the draft, if there is one, its name. False, with errno set, on failure. */
bool draft_publish(void);

/* Removes the draft, if there is one. */
void draft_discard(void);

#endif
