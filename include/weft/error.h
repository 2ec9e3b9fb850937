/* Errors: one immutable, reference-counted object that travels unchanged from the task that
 * failed to whoever waits for it.
 *
 *     static int parse(void *page) {
 *         return weft_fail(2, "page %d is corrupt", *(int *)page);
 *     }
 *     ...
 *     if (weft_pool_wait(pool) != 0)
 *         fprintf(stderr, "%s\n", weft_error_message(weft_last_error()));
 */
#ifndef WEFT_ERROR_H
#define WEFT_ERROR_H

#include <stdarg.h>
#include <weft/detail/api.h>

WEFT_BEGIN_DECLS

/* Weft's own codes, in a range clear of errno and -errno. Tasks may fail with any other int. */
#define WEFT_ERROR_TABLE(X)                                                                        \
    X(WEFT_EINVAL, -30000, "invalid argument")                                                     \
    X(WEFT_ENOMEM, -29999, "out of memory")                                                        \
    /* The cause, in WEFT_DOMAIN_ERRNO, has the errno. */                                          \
    X(WEFT_ESYSTEM, -29998, "the system refused")                                                  \
    X(WEFT_EFULL, -29997, "full")                                                                  \
    X(WEFT_EEMPTY, -29996, "empty")                                                                \
    X(WEFT_ECLOSED, -29995, "closed to new work")                                                  \
    X(WEFT_ECANCELED, -29994, "canceled")                                                          \
    /* The work passed its deadline and has stopped. */                                            \
    X(WEFT_ETIMEDOUT, -29993, "timed out")                                                         \
    /* A timed wait gave up and the work goes on. Never a task's outcome: a task that */           \
    /* returns it fails with WEFT_ETIMEDOUT, caused by it. */                                      \
    X(WEFT_EPENDING, -29992, "still pending")                                                      \
    X(WEFT_EDEADLOCK, -29991, "the wait includes the waiter")                                      \
    X(WEFT_ECYCLE, -29990, "dependency cycle")                                                     \
    X(WEFT_ECIRCUIT, -29989, "circuit open")                                                       \
    X(WEFT_EPROCESS, -29988, "a child process ended badly")                                        \
    X(WEFT_EFORKED, -29987, "the object belongs to the parent process")

#define WEFT_DETAIL_ENUMERATOR(name, code, text) name = (code),
enum { WEFT_ERROR_TABLE(WEFT_DETAIL_ENUMERATOR) };

/* A domain says whose code an error carries. Domains are compared as strings. */
#define WEFT_DOMAIN_WEFT "weft"   /* the default for the codes above */
#define WEFT_DOMAIN_USER "user"   /* the default for any other code */
#define WEFT_DOMAIN_ERRNO "errno" /* the code is an errno value */

typedef struct weft_error weft_error;

/* A static description of any code. */
WEFT_API const char *weft_strerror(int code);

/* ---- Failing ---- */

/* Records an error for the caller and returns `code`, which must not be 0 (that gives
 * WEFT_EINVAL). Out of memory, the error comes from a reserve of 64 whose messages are cut at
 * 200 bytes; with those all in use too, the error and the result are WEFT_ENOMEM. */
WEFT_API int weft_fail(int code, const char *format, ...) WEFT_PRINTF(2, 3);

/* Fails with WEFT_ESYSTEM. The message gains ": " and the description of `errno_value`, and the
 * cause carries that value in WEFT_DOMAIN_ERRNO. */
WEFT_API int weft_fail_errno(int errno_value, const char *format, ...) WEFT_PRINTF(2, 3);

typedef struct {
    const char *domain;
    void *payload;                          /* the error takes it over, whatever happens */
    void (*destroy_payload)(void *payload); /* called once, by the last to release the error */
    const weft_error *cause;                /* the error keeps its own reference */
} weft_error_config;

WEFT_API int weft_vfail_sized(const weft_error_config *config, size_t size, int code,
                              const char *format, va_list arguments) WEFT_PRINTF(4, 0);

/* weft_fail with a domain, a payload or a cause. The cause may be weft_last_error(). */
WEFT_PRINTF(3, 4)
static inline int weft_fail_with(const weft_error_config *config, int code, const char *format,
                                 ...) {
    va_list arguments;
    va_start(arguments, format);
    code = weft_vfail_sized(config, sizeof *config, code, format, arguments);
    va_end(arguments);
    return code;
}

/* Makes a kept error the caller's last error, taking over the reference, and returns its code.
 * NULL changes nothing and returns 0. */
WEFT_API int weft_rethrow(const weft_error *error);

/* ---- The last error ---- */

/* The error behind the caller's last failed call, valid until its next one; NULL if none. After
 * a failed wait it is the very object that the task recorded, and returning the code passes it
 * on. The slot belongs to the running task (else the thread): it starts empty, survives helping
 * and hooks, and goes with a returned code only if the codes match. Calls that return WEFT_EFULL,
 * WEFT_EEMPTY or WEFT_EPENDING leave it alone. */
WEFT_API const weft_error *weft_last_error(void);

/* Empties the slot. The end of a task or a thread does that too. */
WEFT_API void weft_clear_error(void);

/* One failure behind a failed wait or loop, and where it happened. */
typedef struct {
    const weft_error *error;
    const char *label; /* the task's name, else its group's, else its pool's */
    size_t index;      /* in its batch, or where its range of a loop began; else WEFT_NO_INDEX */
} weft_failure;
#define WEFT_NO_INDEX SIZE_MAX
#define WEFT_MAX_FAILURES 16

/* How many failures the caller's last failed call collected; 0 unless it was a wait or a loop. */
WEFT_API size_t weft_failure_count(void);

/* Those failures, oldest first, valid as long as weft_last_error() is. The first is that error.
 * NULL past the end: WEFT_MAX_FAILURES are kept, or fewer if memory ran out, and the rest are
 * logged. */
WEFT_API const weft_failure *weft_failure_at(size_t position);

/* ---- Reading an error. Each accepts NULL, and then gives NULL, 0 or "". ---- */

WEFT_API const weft_error *weft_error_keep(const weft_error *error); /* adds a reference */
WEFT_API void weft_error_release(const weft_error *error);
WEFT_API int weft_error_code(const weft_error *error);
WEFT_API const char *weft_error_domain(const weft_error *error);
WEFT_API const char *weft_error_message(const weft_error *error);
WEFT_API void *weft_error_payload(const weft_error *error);
WEFT_API const weft_error *weft_error_cause(const weft_error *error);

/* The first error in `domain` among `error` and its causes, or NULL. */
WEFT_API const weft_error *weft_error_find(const weft_error *error, const char *domain);

WEFT_END_DECLS

#endif
