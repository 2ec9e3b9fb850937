#include "os/os.h"

#include <errno.h>
#include <sys/eventfd.h>

int weft_os_beacon_create(weft_os_beacon *beacon) {
    beacon->fd = beacon->write_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return beacon->fd < 0 ? errno : 0;
}
