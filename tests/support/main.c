#define _POSIX_C_SOURCE 200809L
#include "support/support.h"

#include <stdlib.h>

int main(void) {
    /* Check reads this as it makes each case. It only has to end a hang, on a loaded machine. */
    setenv("CK_DEFAULT_TIMEOUT", "40", 0);
    unsetenv("WEFT_WORKERS");

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
