#define _DEFAULT_SOURCE

#include "os/native/backend.h"

#include <unistd.h>

unsigned weft_os_cpus_online(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}
