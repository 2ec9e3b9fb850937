/* Reaches the shared library only through dlopen. */
#include "support/support.h"

#include <dlfcn.h>
#include <string.h>

static void *library;
static struct latch used, unloaded, ran;

/* ISO C has no cast from an object pointer to a function pointer. */
#define LOAD(name)                                                                                 \
    __typeof__(name) *loaded_##name;                                                               \
    load(#name, (void *)&loaded_##name)

static void load(const char *name, void *function) {
    void *address = dlsym(library, name);
    REQUIRE(address != NULL);
    memcpy(function, (void *)&address, sizeof address);
}

static void open_library(void) {
    REQUIRE(dlopen(WEFT_SHARED_LIBRARY, RTLD_NOW | RTLD_NOLOAD) == NULL);
    library = dlopen(WEFT_SHARED_LIBRARY, RTLD_NOW);
    ck_assert_msg(library != NULL, "%s", dlerror());
}

static int return_three(void *unused) {
    (void)unused;
    return 3;
}

static void *use_then_outlive(void *unused) {
    LOAD(weft_pool_create_sized);
    LOAD(weft_submit);
    LOAD(weft_run);
    LOAD(weft_pool_destroy);
    weft_pool *pool;
    REQUIRE_OK(loaded_weft_pool_create_sized(&pool, NULL, 0));
    REQUIRE_EQ(loaded_weft_run(pool, return_three, unused), 3);
    REQUIRE_OK(loaded_weft_submit(pool, return_three, unused));
    REQUIRE_EQ(loaded_weft_pool_destroy(pool),
               3); /* leaves an error for the thread's end to free */
    latch_raise(&used);
    latch_wait(&unloaded, 1);
    return &used;
}

START_TEST(a_thread_that_used_the_library_may_end_after_dlclose) {
    open_library();
    pthread_t user = start_thread(use_then_outlive, NULL);
    latch_wait(&used, 1);
    ck_assert_int_eq(dlclose(library), 0);
    latch_raise(&unloaded);
    ck_assert_ptr_eq(join_thread(user), &used);
}
END_TEST

static int run_after_unload(void *unused) {
    (void)unused;
    latch_wait(&unloaded, 1);
    latch_raise(&ran);
    return 0;
}

START_TEST(the_default_pool_goes_on_after_dlclose) {
    open_library();
    LOAD(weft_submit);
    for (int i = 0; i < 100; i++)
        REQUIRE_OK(loaded_weft_submit(NULL, run_after_unload, NULL));
    ck_assert_int_eq(dlclose(library), 0);
    latch_raise(&unloaded);
    EVENTUALLY(latch_count(&ran) == 100);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("unload", a_thread_that_used_the_library_may_end_after_dlclose,
                 the_default_pool_goes_on_after_dlclose);
}
