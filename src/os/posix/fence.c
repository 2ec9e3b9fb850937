/* POSIX has no way to make another thread pass a fence. */
#include "os/os.h"

bool weft_os_has_heavy_fence(void) {
    return false;
}

bool weft_os_heavy_fence(void) {
    return false;
}
