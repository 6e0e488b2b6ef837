/* The body walker, and bodies printed as JSON. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_body(specimen_type(), data, size);
    return 0;
}
