/* Applying a Patch of script.proto. */
#include "tests/fuzz/patch.h"

#include <string.h>

#include "base/macros.h"
#include "tests/fuzz/fuzz.h"

blob *patch_apply(const Fuzz__Patch *patch, const blob *original) {
    static const Fuzz__Patch nothing = FUZZ__PATCH__INIT;
    if (!patch) patch = &nothing;
    size_t at = patch->at % (original->size + 1), cut = MIN(patch->cut, original->size - at);
    blob *made = blob_new(original->size - cut + patch->bytes.len);
    require(made);
    uint8_t *end = mempcpy(made->data, original->data, at);
    if (patch->bytes.len) end = mempcpy(end, patch->bytes.data, patch->bytes.len);
    memcpy(end, original->data + at + cut, original->size - at - cut);
    return made;
}

bool same_bytes(const blob *one, const blob *other) {
    if (!one || !other) return one == other;
    return one->size == other->size && memcmp(one->data, other->data, one->size) == 0;
}
