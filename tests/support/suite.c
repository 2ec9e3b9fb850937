#include "support/support.h"

void suite_add_loop(Suite *suite, const TTest *test, int count) {
    TCase *own_case = tcase_create(test->name);
    tcase_add_loop_test(own_case, test, 0, count);
    suite_add_tcase(suite, own_case);
}

void suite_add_loops(Suite *suite, int count, const TTest *const *tests) {
    for (; *tests != NULL; tests++)
        suite_add_loop(suite, *tests, count);
}

Suite *suite_of(const char *name, const TTest *const *tests) {
    Suite *suite = suite_create(name);
    suite_add_loops(suite, 1, tests);
    return suite;
}
