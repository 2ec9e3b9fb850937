/* The input and the output. Calls return 0, or fail through weft_fail with the file's name. */
#ifndef PGZIP_FILES_H
#define PGZIP_FILES_H

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

struct input {
    int fd;
    const char *name;
    struct stat status;
};

/* A NULL `path` is standard input. Close it whether or not this succeeds. */
int input_open(struct input *input, const char *path);

/* `*size` is below `capacity` only at the end of the input. Call it from a task, whose cancellation
 * ends the wait for an idle input. */
int input_read(struct input *input, unsigned char *buffer, size_t capacity, size_t *size);

/* 0 if unknown, as for a pipe. */
uint64_t input_size(const struct input *input);

void input_close(struct input *input);

struct output {
    FILE *file;
    const char *name;
};

/* A NULL `path` is standard output. Refuses a terminal, and the input itself. A regular file is
 * written as a draft (draft.h). Close it whether or not this succeeds. */
int output_open(struct output *output, const char *path, const struct input *input);

int output_write(struct output *output, const void *data, size_t size);

/* Declares the output whole. */
int output_finish(struct output *output);

/* Removes the draft of an output that was not finished. */
void output_close(struct output *output);

#endif
