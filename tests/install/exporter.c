/* A user's program, in C or C++, that needs libweft-observe and through that jansson. */
#include <stdlib.h>
#include <string.h>
#include <weft/observe/dag.h>

static int succeed(void *unused) {
    (void)unused;
    return 0;
}

int main(void) {
    weft_dag *dag;
    char *json;
    if (weft_dag_create(&dag, NULL, NULL) != 0 ||
        weft_dag_add(dag, NULL, "only", succeed, NULL) != 0 || weft_dag_to_json(dag, &json) != 0)
        return 1;
    printf("%.14s\n", strstr(json, "\"name\""));
    free(json);
    weft_dag_destroy(dag);
    return 0;
}
