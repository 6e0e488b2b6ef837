/* Changes bytes that the product made, before the product reads them again. */
#ifndef TESTS_FUZZ_PATCH_H
#define TESTS_FUZZ_PATCH_H

#include <stdbool.h>

#include "base/blob.h"
#include "tests/fuzz/script.pb-c.h"

/* A copy, for the caller to release. With a NULL patch it is unchanged. */
blob *patch_apply(const Fuzz__Patch *patch, const blob *original);

/* Whether both hold the same bytes, or both are NULL. */
bool same_bytes(const blob *one, const blob *other);

#endif
