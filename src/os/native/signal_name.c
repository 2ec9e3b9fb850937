#define _DEFAULT_SOURCE

#include "os/child.h"

#include <signal.h>

#define NAMED(signal) [signal] = #signal

/* The signals of POSIX that end a process. strsignal describes them, but gives no names. */
const char *weft_os_signal_name(int signal) {
    static const char *const names[] = {
        NAMED(SIGABRT), NAMED(SIGALRM), NAMED(SIGBUS),  NAMED(SIGFPE),    NAMED(SIGHUP),
        NAMED(SIGILL),  NAMED(SIGINT),  NAMED(SIGKILL), NAMED(SIGPIPE),   NAMED(SIGPROF),
        NAMED(SIGQUIT), NAMED(SIGSEGV), NAMED(SIGSYS),  NAMED(SIGTERM),   NAMED(SIGTRAP),
        NAMED(SIGUSR1), NAMED(SIGUSR2), NAMED(SIGXCPU), NAMED(SIGVTALRM), NAMED(SIGXFSZ)};
    return (size_t)signal < sizeof names / sizeof *names ? names[signal] : NULL;
}
