/* The CPU quota that control groups put on the process. */
#ifndef WEFT_OS_LINUX_CGROUP_H
#define WEFT_OS_LINUX_CGROUP_H

#include <limits.h>

#define WEFT_OS_NO_QUOTA UINT_MAX

/* The smallest quota of the process's group and its visible ancestors, in CPUs, rounded up. What
 * cannot be read or understood sets no limit. `root` goes before every path: "" for the system. */
unsigned weft_os_cgroup_quota(const char *root);

#endif
