/* A user's program: a task, and an error that comes back from it. */
#include <stdio.h>
#include <weft/weft.h>

static int parse(void *page) {
    return weft_fail(2, "page %d is corrupt", *(int *)page);
}

int main(void) {
    weft_pool *pool;
    int page = 7;
    if (weft_pool_create(&pool, NULL) != 0 || weft_submit(pool, parse, &page) != 0)
        return 1;
    if (weft_pool_destroy(pool) != 2)
        return 1;
    puts(weft_error_message(weft_last_error()));
    return 0;
}
