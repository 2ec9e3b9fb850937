/* Memory that goes back to the system as soon as it is freed. */
#ifndef WEFT_OS_NATIVE_PAGES_H
#define WEFT_OS_NATIVE_PAGES_H

#include <stddef.h>

void *weft_os_pages_alloc(size_t size); /* NULL on failure */
void weft_os_pages_free(void *memory, size_t size);

/* As weft_os_grow_buffer and weft_os_free_buffer, with the system's memory. */
void *weft_os_pages_grow(void *buffer, size_t size, size_t new_size);
void weft_os_pages_free_grown(void *buffer, size_t size);

#endif
