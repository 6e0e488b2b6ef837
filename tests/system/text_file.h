/* Reading the checkout's own files, such as tables of cases and pages of the manual. */
#ifndef TESTS_SYSTEM_TEXT_FILE_H
#define TESTS_SYSTEM_TEXT_FILE_H

#include "tests/system/site.h"

/* The whole file with a NUL after it, which belongs to the site. `size` may be NULL. */
char *text_file_read(site *s, const char *path, size_t *size);

/* The first block of code in that language on a page of the manual. */
const char *text_file_block(site *s, const char *path, const char *language);

#endif
