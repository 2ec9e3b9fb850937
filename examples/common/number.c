#include "number.h"

#include <stdlib.h>
#include <weft/weft.h>

int parse_number(const char *what, const char *text, int least, int most, int *number) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end != '\0' || value < least || value > most)
        return weft_fail(WEFT_EINVAL, "%s must be a number from %d to %d, not '%s'", what, least,
                         most, text);
    *number = (int)value;
    return 0;
}
