/* Running the C compiler, as CC, CFLAGS, LDFLAGS and LDLIBS describe it. */
#ifndef BUILD_COMPILER_H
#define BUILD_COMPILER_H

#include <stddef.h>
#include <wordexp.h>

/* A failure's code is the exit status, as with those of common/status.h. */
enum { STATUS_COMPILE = 1, STATUS_LINK = 2, STATUS_NO_COMPILER = 69 };

enum variable { CC, CFLAGS, LDFLAGS, LDLIBS, VARIABLES };

struct compiler {
    wordexp_t words[VARIABLES];
    size_t count; /* of the variables read so far */
};

/* Free it whether or not this succeeds. */
int compiler_init(struct compiler *compiler);
void compiler_free(struct compiler *compiler);

/* Each prints all that the compiler has said in one piece, once that has ended, and with it the
 * message of STATUS_COMPILE or STATUS_LINK. The calling task's cancellation stops the compiler. */
int compiler_compile(const struct compiler *compiler, const char *source, const char *object);
int compiler_link(const struct compiler *compiler, char *const *objects, size_t count,
                  const char *program);

#endif
