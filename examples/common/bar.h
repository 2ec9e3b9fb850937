/* A progress bar on standard error, if that is a terminal. */
#ifndef EXAMPLES_BAR_H
#define EXAMPLES_BAR_H

#include <stddef.h>

/* It is a map's `progress` callback. */
void bar_draw(size_t done, size_t total, void *unused);

/* Clears the line for a message. Any thread may. */
void bar_erase(void);

#endif
