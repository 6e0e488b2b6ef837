/* Looks up the keys and enumerated values of settings, ignoring letter case, _ and -. */
#ifndef CDB_WORD_H
#define CDB_WORD_H

#include "base/status.h"

bool word_equals(const char *one, const char *other);

/* Finds `word` in a table whose rows are `stride` bytes apart and start with their name; a NULL
 * name ends it. NCS_INVALID gives the nearest spelling or else all of them, and calls the word
 * `what`. */
ncs_status word_find(const char *what, const char *word, const void *rows, size_t stride,
                     size_t *index);

#define WORD_FIND(what, word, rows, index) word_find(what, word, rows, sizeof *(rows), index)

#endif
