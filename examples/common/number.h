/* Numbers on the examples' command lines. */
#ifndef EXAMPLES_NUMBER_H
#define EXAMPLES_NUMBER_H

/* Returns 0, or fails through weft_fail with a message that begins with `what`. */
int parse_number(const char *what, const char *text, int least, int most, int *number);

#endif
