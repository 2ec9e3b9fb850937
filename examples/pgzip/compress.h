/* The parallel part of pgzip. */
#ifndef PGZIP_COMPRESS_H
#define PGZIP_COMPRESS_H

#include "files.h"
#include "progress.h"

#include <weft/weft.h>

/* Writes all of `input` to `output` as one gzip stream, compressed by the workers of `pool`.
 * After a failure, weft_last_error() has the cause and none of this call's tasks is left. */
int compress_stream(weft_pool *pool, int level, struct input *input, struct output *output,
                    struct progress *progress);

#endif
