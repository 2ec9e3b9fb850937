/* What the files that handle child processes need from each other, and from the backend. */
#ifndef WEFT_OS_NATIVE_CHILDREN_H
#define WEFT_OS_NATIVE_CHILDREN_H

#include "os/child.h"

#include <limits.h>
#include <spawn.h>

/* ---- From the backend ---- */

/* A close-on-exec descriptor that is readable once the child has ended, or -1. */
int weft_os_exit_fd(int pid);

int weft_os_pipe(int ends[2]); /* close-on-exec */

/* ---- The list of live children ---- */

/* A spawn that this lets begin must be ended, with the child or, if it failed, with NULL. */
int weft_os_children_begin_spawn(void);
void weft_os_children_end_spawn(weft_os_child *child);

/* Before the reap, after which the pid may be a stranger's. */
void weft_os_children_remove(weft_os_child *child);

/* ---- A child's descriptors ---- */

void weft_os_close(int *fd); /* unless it is -1, which it then becomes */
void weft_os_child_close_all(weft_os_child *child);

/* Writes what the input pipe will take, and closes it after the last byte. */
void weft_os_child_feed(weft_os_child *child);

/* Adds what closes every descriptor above 2. */
int weft_os_add_close_others(posix_spawn_file_actions_t *actions);

/* ---- Finding the program ---- */

/* Sets `*path` to what the child is to execute: argv[0], or a match from PATH, kept in `room`. */
int weft_os_find_program(const weft_os_child_config *config, char room[PATH_MAX],
                         const char **path);

/* 0 if `path`, taken from `directory` unless that is NULL, is a file that may be executed. */
int weft_os_check_program(const char *directory, const char *path);

/* 0 if it is a directory that may be entered. */
int weft_os_check_directory(const char *directory);

#endif
