/* The header and trailer that make a deflate stream a gzip file (RFC 1952). */
#ifndef PGZIP_GZIP_H
#define PGZIP_GZIP_H

#include "files.h"

static inline int gzip_write_header(struct output *output) {
    /* No name and no time, so that the same input always gives the same bytes. */
    enum { DEFLATE = 8, UNIX = 3 };
    const unsigned char header[] = {0x1f, 0x8b, DEFLATE, 0, 0, 0, 0, 0, 0, UNIX};
    return output_write(output, header, sizeof header);
}

/* The format keeps only the low 32 bits of `size`. */
static inline int gzip_write_trailer(struct output *output, unsigned long crc, uint64_t size) {
    unsigned char trailer[8];
    for (int i = 0; i < 4; i++) {
        trailer[i] = (unsigned char)(crc >> (8 * i));
        trailer[4 + i] = (unsigned char)(size >> (8 * i));
    }
    return output_write(output, trailer, sizeof trailer);
}

#endif
