#include "base/thread.h"

void *weft_context(void) {
    const struct weft_scope *scope = weft_self()->scope;
    return scope ? scope->context : NULL;
}

const char *weft_task_name(void) {
    const struct weft_scope *scope = weft_self()->scope;
    return scope ? scope->name : NULL;
}
