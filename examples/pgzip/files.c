#include "files.h"

#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <weft/weft.h>

int input_open(struct input *input, const char *path) {
    input->name = path != NULL ? path : "standard input";
    input->fd = path != NULL ? open(path, O_RDONLY) : STDIN_FILENO;
    if (input->fd < 0 || fstat(input->fd, &input->status) != 0)
        return weft_fail_errno(errno, "cannot open %s", input->name);
    if (S_ISDIR(input->status.st_mode))
        return weft_fail_errno(EISDIR, "cannot read %s", input->name);
    return 0;
}

/* Not a bare read, which would hold up the report of a failed write while the input is idle. */
static int await_input(const struct input *input) {
    struct pollfd events[] = {{.fd = input->fd, .events = POLLIN}, {.events = POLLIN}};
    int code = weft_token_fd(weft_current_token(), &events[1].fd);
    if (code == 0 && poll(events, 2, -1) < 0)
        code = weft_fail_errno(errno, "cannot read %s", input->name);
    return code != 0 ? code : weft_check();
}

int input_read(struct input *input, unsigned char *buffer, size_t capacity, size_t *size) {
    for (*size = 0; *size < capacity;) {
        int code = await_input(input);
        if (code != 0)
            return code;
        ssize_t count = read(input->fd, buffer + *size, capacity - *size);
        if (count <= 0)
            return count == 0 ? 0 : weft_fail_errno(errno, "cannot read %s", input->name);
        *size += (size_t)count;
    }
    return 0;
}

uint64_t input_size(const struct input *input) {
    return S_ISREG(input->status.st_mode) ? (uint64_t)input->status.st_size : 0;
}

void input_close(struct input *input) {
    if (input->fd >= 0)
        close(input->fd);
}

static bool is_input(const struct stat *status, const struct input *input) {
    /* A socket or /dev/null can be both without harm. */
    return (S_ISREG(status->st_mode) || S_ISBLK(status->st_mode)) &&
           status->st_dev == input->status.st_dev && status->st_ino == input->status.st_ino;
}

/* What was private stays so, be it the input or the file that is replaced. */
static mode_t draft_mode(const struct input *input, const struct stat *replaced) {
    mode_t mode = S_ISREG(input->status.st_mode) ? input->status.st_mode : 0666;
    if (replaced != NULL)
        mode &= replaced->st_mode;
    return (mode & 0666) | 0600;
}

int output_open(struct output *output, const char *path, const struct input *input) {
    output->name = path != NULL ? path : "standard output";

    struct stat status;
    bool exists = (path != NULL ? stat(path, &status) : fstat(STDOUT_FILENO, &status)) == 0;
    if (!exists && errno != ENOENT)
        return weft_fail_errno(errno, "cannot open %s", output->name);
    if (exists && is_input(&status, input))
        return weft_fail(WEFT_EINVAL, "will not write to %s: it is the input", output->name);

    if (path == NULL)
        output->file = stdout;
    else if (exists && !S_ISREG(status.st_mode))
        output->file = fopen(path, "wb");
    else
        output->file = draft_open(path, draft_mode(input, exists ? &status : NULL));
    if (output->file == NULL)
        return weft_fail_errno(errno, "cannot open %s", output->name);

    if (isatty(fileno(output->file)))
        return weft_fail(WEFT_EINVAL, "will not write compressed data to a terminal; "
                                      "redirect the output, or name a file with -o");
    setbuf(output->file, NULL); /* blocks are large: a buffer would only add a copy */
    return 0;
}

int output_write(struct output *output, const void *data, size_t size) {
    if (fwrite(data, 1, size, output->file) != size)
        return weft_fail_errno(errno, "cannot write %s", output->name);
    return 0;
}

int output_finish(struct output *output) {
    FILE *file = output->file;
    output->file = NULL;
    /* A network file system may report a full disk only at the close. */
    if (fclose(file) != 0 || !draft_publish())
        return weft_fail_errno(errno, "cannot write %s", output->name);
    return 0;
}

void output_close(struct output *output) {
    if (output->file != NULL)
        fclose(output->file);
    draft_discard();
}
