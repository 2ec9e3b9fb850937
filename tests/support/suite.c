#include "support/support.h"

void suite_add_loop(Suite *suite, const TTest *test, int count) {
    TCase *own_case = tcase_create(test->name);
    tcase_add_loop_test(own_case, test, 0, count);
    suite_add_tcase(suite, own_case);
}

Suite *suite_of(const char *name, const TTest *const *tests) {
    Suite *suite = suite_create(name);
    for (; *tests != NULL; tests++)
        suite_add_loop(suite, *tests, 1);
    return suite;
}
