/* What the fuzz targets share. A target is a file fuzz_NAME.c that defines the first function here,
 * and is driven by libFuzzer or by replay.c. Targets run from the root of the source tree. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <jansson.h>
#include <ncs/type.h>

#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, which both drivers report together with the input. */
#define require(condition) ((condition) ? (void)0 : fuzz_abort(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_abort(const char *file, int line, const char *condition);

/* The text must be one line of UTF-8, not empty and with no control characters. */
void require_inert(const char *text);

/* Whether the status is a failure, which must then have come with such a line. */
bool refused(ncs_status status);

/* fuzz.Specimen, borrowed. */
const ncs_type *specimen_type(void);

/* A copy with no room after it, so that the sanitizer sees a read past the end. Free it. */
uint8_t *copy_exactly(const void *data, size_t size);

buffer read_whole_file(const char *path);

/* Makes a file, and the folders on its way, in a folder that goes when the program exits. */
void scratch_write(const char *name, const void *data, size_t size);

/* Where a name within that folder is. Valid until the next call of either. */
const char *scratch_path(const char *name);

/* The text, which the product printed for a body, must read back as a body that prints the same.
 * False if it does not read at all. */
bool json_reads_back(const ncs_type *type, const char *printed);

#endif
