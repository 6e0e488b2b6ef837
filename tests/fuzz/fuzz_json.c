/* JSON to protobuf. What is taken must be a sound body, which survives printing and reading. */
#include "schemas/type.h"
#include "tests/fuzz/fuzz.h"

static void convert(const ncs_type *type, const char *json, size_t length) {
    void *body = NULL;
    size_t size = 0;
    if (refused(ncs_body_from_json(type, json, length, &body, &size))) {
        require(!body && !size);
        return;
    }
    char *printed = NULL;
    require(!type_check_depth(type, body, size));
    require(!ncs_body_to_json(type, body, size, &printed));
    require(json_reads_back(type, printed));
    ncs_free(printed);
    ncs_free(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ncs_type *opaque;
    if (!opaque) require(!ncs_type_opaque("opaque", &opaque));
    convert(size && *data == '"' ? opaque : specimen_type(), (const char *)data, size);
    return 0;
}
