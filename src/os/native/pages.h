/* Memory that goes back to the system as soon as it is freed. */
#ifndef WEFT_OS_NATIVE_PAGES_H
#define WEFT_OS_NATIVE_PAGES_H

#include <stddef.h>

void *weft_os_pages_alloc(size_t size); /* NULL on failure */
void weft_os_pages_free(void *memory, size_t size);

#endif
