/* Lines from a descriptor, however they were saved, in bounded memory. The caller decides how to
 * wait: it takes the lines there are, and fills when the descriptor is readable. */
#ifndef CLI_SUPPORT_LINES_H
#define CLI_SUPPORT_LINES_H

#include "base/buffer.h"

/* Start from {.descriptor = d, .limit = n}. */
typedef struct lines {
    int descriptor;
    size_t limit;    /* the longest line, in bytes */
    uint64_t number; /* of the line last taken, from 1 */
    bool ended;      /* the descriptor has no more */
    buffer held;
    size_t start;   /* where the next line begins in `held` */
    size_t scanned; /* how much of that line is known to hold no line end */
    bool after_carriage_return;
} lines;

/* Reads once. NCS_TOO_LARGE, reading no further, if the unfinished line is past the limit. */
ncs_status lines_fill(lines *input);

/* The next whole line without its LF, CRLF or CR and without a UTF-8 byte-order mark, or NULL. It
 * has a NUL after its `length` bytes, and is valid until the next fill. */
const char *lines_take(lines *input, size_t *length);

void lines_free(lines *input);

#endif
