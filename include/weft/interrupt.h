/* A clean Ctrl-C. SIGINT, SIGTERM and SIGHUP cancel a token, the program unwinds in its ordinary
 * code, and it then ends as killed by that signal, so that a shell stops its loop or script.
 *
 *     weft_token *interrupted;
 *     int code = weft_interrupt_begin(&interrupted, NULL);
 *     if (code == 0)
 *         code = work_and_clean_up(interrupted);
 *     weft_interrupt_end(); // does not return if a signal came
 *
 * If the cleanup passes its bound, or a second signal comes, the process ends there and then, as
 * killed by the first, with nothing flushed. However it ends, the children that weft_process_run
 * still has are killed first.
 *
 * The token is canceled on a thread of Weft's, just after the signal, so its callbacks may make any
 * call. A system call that the signal interrupts is not restarted: it fails with EINTR. To wait for
 * input with no race, poll for it together with weft_token_fd.
 *
 * In the child of a fork() the signals have their old actions, as if nothing had begun. */
#ifndef WEFT_INTERRUPT_H
#define WEFT_INTERRUPT_H

#include <weft/token.h>

WEFT_BEGIN_DECLS

typedef struct {
    weft_duration bound; /* 15 s, from the first signal; WEFT_FOREVER for none */
    /* 250 ms, from the first signal, before which a second does not end the process. timeout(1) and
     * a closing terminal send theirs twice, so set this if the cleanup can take longer. */
    weft_duration grace;
} weft_interrupt_config;

WEFT_API int weft_interrupt_begin_sized(weft_token **token, const weft_interrupt_config *config,
                                        size_t size);

/* Catches the three signals, even if the caller blocks them, but leaves alone any that is ignored,
 * as under nohup. The token's reason is WEFT_ECANCELED, with a message that names the signal. It is
 * borrowed until weft_interrupt_end: do not destroy it. Fails with WEFT_EINVAL, as when it has
 * begun already, WEFT_ENOMEM or WEFT_ESYSTEM, and then `*token` is NULL and nothing has changed. */
static inline int weft_interrupt_begin(weft_token **token, const weft_interrupt_config *config) {
    return weft_interrupt_begin_sized(token, config, sizeof *config);
}

/* The number of the first signal, or 0. It is set before an interrupted call returns EINTR, which
 * can be before the token is canceled. */
WEFT_API int weft_interrupt_signal(void);

/* If a signal came, flushes stdio and ends the process as killed by it. So does exit() or a return
 * from main, after the atexit handlers. Otherwise it gives the signals their old actions and
 * returns, leaving no thread or allocation, and the last error as it was. A signal
 * that races with it is one or the other's, and never lost. With nothing begun it does nothing. */
WEFT_API void weft_interrupt_end(void);

WEFT_END_DECLS

#endif
