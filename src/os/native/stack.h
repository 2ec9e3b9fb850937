/* The stacks of the threads that the library starts. */
#ifndef WEFT_OS_NATIVE_STACK_H
#define WEFT_OS_NATIVE_STACK_H

#include <stddef.h>

/* The size to ask pthreads for, so that the thread's own code has `usable` bytes; 0 if too big. */
size_t weft_os_stack_request(size_t usable);

/* Called first by a thread that was started with such a request, which saves asking the system. */
void weft_os_stack_begin(size_t usable);

#endif
