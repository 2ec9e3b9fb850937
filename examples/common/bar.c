#include "bar.h"

#include <stdio.h>
#include <unistd.h>

static const char full[] = "##############################";
enum { WIDTH = sizeof full - 1 };

void bar_draw(size_t done, size_t total, void *unused) {
    (void)unused;
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r[%-*.*s] %zu/%zu", WIDTH, (int)(WIDTH * done / total), full, done,
                total);
}

void bar_erase(void) {
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}
