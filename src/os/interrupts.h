/* The signals that ask a process to stop: SIGINT, SIGTERM and SIGHUP. The caller keeps a catch, a
 * restore and a close from running at the same time. */
#ifndef WEFT_OS_INTERRUPTS_H
#define WEFT_OS_INTERRUPTS_H

#include "os/os.h"

/* Has `handler` called for each that is not ignored, in a signal handler on any thread. It gets a
 * number below 256. It may refuse the signal, but only after a restore: then the old action gets
 * it. `at_exit` is called by exit(), after the program's own handlers. */
int weft_os_interrupts_catch(bool (*handler)(int signal), void (*at_exit)(void));

/* Puts the old actions back. A handler that has begun may still be running. */
void weft_os_interrupts_restore(void);

/* Frees what a catch made, if anything, once nothing will park or wake. */
void weft_os_interrupts_close(void);

/* Lets the calling thread take them, so that they arrive even if all the others block them. */
void weft_os_interrupts_unblock(void);

/* Park and wake, for one sleeper. Unlike the ordinary wake, this one is safe in a handler. */
void weft_os_interrupts_park(weft_atomic_u32 *word, uint32_t expected, weft_instant deadline);
void weft_os_interrupts_wake(weft_atomic_u32 *word);

void weft_os_flush_streams(void);

/* Ends the process as killed by `signal`. */
_Noreturn void weft_os_die_of(int signal);

#endif
